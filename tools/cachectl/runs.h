// The programs that use a cache, or lately did.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "cache/diagnostics/journal.h"
#include "cache/disk/client/connection.h"
#include "command.h"

namespace jitkeep::cachectl {

/// What can serve a call, and its counter.
inline constexpr auto kCallCounters =
    std::to_array<std::pair<const char*, const char*>>({{"memory", "memory_hits"},
                                                        {"bundle", "bundle_hits"},
                                                        {"disk", "disk_hits"},
                                                        {"remote", "remote_hits"},
                                                        {"compiled", "compiles"}});

struct KnownRun : store::Run {
  std::uint64_t value(std::string_view counter) const { return store::value_in(counters, counter); }

  /// "train (pid 4242), ended 2 min ago"
  std::string title() const;
  Json identity() const;

  bool answered = false;
  Explanation explanation;
};

/// Asks the live ones for their latest first. The last to start comes last.
std::vector<KnownRun> known_runs(std::optional<store::Connection>& store);
std::vector<KnownRun> live_runs(std::optional<store::Connection>& store);

/// The options by which commands choose runs.
class RunFilter {
 public:
  /// It must outlive the command.
  void add_options(CLI::App& command);

  /// Those with any misses. A live one goes before any that has ended.
  std::vector<KnownRun> from(std::vector<KnownRun> runs) const;

 private:
  std::optional<pid_t> pid_;
  std::size_t most_ = 3;
};

/// For a cache that has nothing to show.
std::string getting_started(const Settings& settings);

}  // namespace jitkeep::cachectl
