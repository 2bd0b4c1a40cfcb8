#pragma once

#include <string>
#include <vector>

#include "cache/store/records.h"
#include "command.h"

namespace jitkeep::cachectl {

/// The options by which commands choose entries. An entry must fit all that are given.
class Selection {
 public:
  /// It must outlive the command.
  void add_options(CLI::App& command);

  bool is_everything() const { return names_.empty() && !older_than_ && !newer_than_; }

  /// The least recently used come first.
  std::vector<EntrySummary> from(std::vector<EntrySummary> entries) const;

 private:
  bool has_name(const std::string& name) const;

  std::vector<std::string> names_;
  std::optional<Duration> older_than_;
  std::optional<Duration> newer_than_;
};

}  // namespace jitkeep::cachectl
