#pragma once

#include <atomic>
#include <string>

#include <jitkeep/stats.h>

#include "cache/diagnostics/journal_writer.h"
#include "cache/diagnostics/miss_history.h"
#include "cache/diagnostics/output/observers.h"
#include "cache/diagnostics/storm_detector.h"
#include "cache/recipe.h"
#include "cache/settings/settings.h"
#include "cache/tiers.h"
#include "support/log.h"
#include "support/process/fork_safety.h"
#include "support/rate_limit.h"

namespace jitkeep {

/// Tells the user of misses: why each happened, when there are too many, when one was not to happen
/// at all, and when a hit should have been one. Thread-safe.
class MissReporter {
 public:
  MissReporter(const Settings& settings, MemoryTier& memory);

  struct Build {
    Reason reason;
    Clock::time_point start = Clock::now();
  };

  void after_trace(const Recipe& recipe, Duration time);

  /// Throws ErrorCode::compile_forbidden if that is the setting. One of the next two must follow.
  Build before_build(const Recipe& recipe, Tiers& tiers);
  void after_failure(const Recipe& recipe, const Build& build);

  // Before the key enters the memory tier.
  void after_build(const Recipe& recipe, const Build& build, const Recipe::Built& built);
  void after_load(const Recipe& recipe, const CachedObject& object, Origin origin, Duration time,
                  Duration miss_cost);

  // For JITKEEP_VERIFY. The recipe is of the later trace.
  void note_stale_kernel(const Recipe& recipe, const Digest& kernel_that_ran);
  void note_stale_call(const Recipe& recipe, std::string_view change);

  OnCompile on_compile() const { return on_compile_; }
  void set_on_compile(OnCompile what) { on_compile_ = what; }
  void add_totals(Stats& stats);
  void clear();
  void clear(std::string_view function) { history_.clear(function); }

  JournalWriter& journal() { return journal_; }
  Observers& observers() { return observers_; }

 private:
  Reason reason_for(const Recipe& recipe, Tiers& tiers);
  /// Puts a miss in the journal, and tells the observers. `object` is null if it failed.
  void record_miss(const Recipe& recipe, const Reason& reason, Event event,
                   const CachedObject* object);
  void warn_of_build(const Recipe& recipe, const Reason& reason);
  void warn_once_of_thrashing(const Reason& reason);
  void detect_storm(const Recipe& recipe, EvictionCause kind, Duration cost);

  const Log log_;
  const bool verifying_;
  MemoryTier& memory_;
  MissHistory history_;
  StormDetector storms_;
  JournalWriter journal_;
  Observers observers_;
  std::atomic<OnCompile> on_compile_;
  std::atomic<std::uint64_t> forbidden_ = 0;
  std::atomic<std::uint64_t> stale_calls_ = 0;
  std::atomic<bool> warned_of_thrashing_ = false;

  Mutex mutex_;
  RateLimit build_warnings_ GUARDED_BY(mutex_){20, std::chrono::seconds(5)};
  std::uint64_t unreported_builds_ GUARDED_BY(mutex_) = 0;
  RateLimit stale_warnings_ GUARDED_BY(mutex_){10, std::chrono::seconds(10)};
};

}  // namespace jitkeep
