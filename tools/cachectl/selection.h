#pragma once

#include <string>
#include <vector>

#include "cache/disk/client/connection.h"
#include "command.h"

namespace jitkeep::cachectl {

/// Empty if it could be the first digits of a digest.
std::string digest_problem(const std::string& text);

/// The variants of the one request whose digest starts so, the last used first. Throws if there is
/// none, or several.
std::vector<EntrySummary> variants_named(std::optional<store::Connection>& store,
                                         const std::string& given);

bool name_matches(std::string_view name, const std::string& pattern);

/// The options by which commands choose entries. An entry must fit all that are given.
class Selection {
 public:
  /// Whether a part of a name will do, as it may for a command that changes nothing.
  enum class Parts : std::uint8_t { differ, match };

  explicit Selection(Parts parts = Parts::differ) : parts_(parts) {}

  /// It must outlive the command.
  void add_options(CLI::App& command);

  bool is_everything() const {
    return names_.empty() && digests_.empty() && !target_ && !older_than_ && !newer_than_;
  }

  /// In the order of their IDs.
  void for_each(std::optional<store::Connection>& store,
                const std::function<void(EntrySummary&)>& visit) const;

  /// The least recently used come first.
  std::vector<EntrySummary> from(std::optional<store::Connection>& store) const;

 private:
  bool has_name(const std::string& name) const;

  Parts parts_;
  std::vector<std::string> digests_;
  std::vector<std::string> names_;
  std::optional<std::string> target_;
  std::optional<Duration> older_than_;
  std::optional<Duration> newer_than_;
};

}  // namespace jitkeep::cachectl
