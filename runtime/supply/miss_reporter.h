#pragma once

#include <atomic>
#include <string>

#include <jitkeep/stats.h>

#include "cache/miss_history.h"
#include "cache/storm_watch.h"
#include "runtime/settings.h"
#include "runtime/supply/recipe.h"
#include "support/fork_safety.h"
#include "support/log.h"
#include "support/rate_limit.h"

namespace jitkeep {

/// Tells the user of misses: why each happened, when there are too many, when one was not to happen
/// at all, and when a hit should have been one. Thread-safe.
class MissReporter {
 public:
  MissReporter(const Settings& settings, MemoryTier& memory);

  /// Throws ErrorCode::compile_forbidden if that is the setting. `disk` may be null.
  void before_build(const Recipe& recipe, DiskTier* disk);

  // Before the key enters the memory tier.
  void after_build(const Recipe& recipe, const Digest& key, Duration cost);
  void after_load(const Recipe& recipe, const Digest& key, Origin origin, Duration cost);

  // For JITKEEP_VERIFY. The recipe is of the later trace.
  void note_stale_kernel(const Recipe& recipe, const Digest& kernel_that_ran);
  void note_stale_call(const Recipe& recipe, std::string_view change);

  void set_on_compile(OnCompile what) { on_compile_ = what; }
  void add_totals(Stats& stats) const;
  void clear() { history_.clear(); }

 private:
  bool explains() const {
    return log_.enabled(LogLevel::info) || verifying_ || on_compile_ != OnCompile::allow;
  }
  /// After a colon. Nothing if the history that could tell may not have been kept.
  std::string reason_for(const Recipe& recipe, DiskTier* disk);
  void warn_of_build(const Recipe& recipe, DiskTier* disk);
  void watch(const Recipe& recipe, Absence kind, Duration cost);

  const Log log_;
  const bool verifying_;
  MemoryTier& memory_;
  MissHistory history_;
  StormWatch storms_;
  std::atomic<OnCompile> on_compile_;
  std::atomic<std::uint64_t> forbidden_ = 0;
  std::atomic<std::uint64_t> stale_calls_ = 0;

  Mutex mutex_;
  RateLimit build_warnings_{20, std::chrono::seconds(5)};
  std::uint64_t unreported_builds_ = 0;
  RateLimit stale_warnings_{10, std::chrono::seconds(10)};
};

}  // namespace jitkeep
