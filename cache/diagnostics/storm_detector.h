#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cache/key.h"
#include "cache/memory/eviction_cause.h"
#include "support/process/fork_safety.h"
#include "support/rate_limit.h"
#include "support/time.h"

namespace jitkeep {

/// Notices a function that keeps missing, which a bounded cache would otherwise hide. It follows
/// the few functions that have lately missed most, by name, so fresh closures count as one.
/// Thread-safe.
class StormDetector {
 public:
  struct Miss {
    std::string_view function;
    EvictionCause kind;  ///< Unknown makes a storm, and any other makes thrashing.
    Duration cost;
    Clock::time_point at;
  };

  /// Gives a warning if one is due. `key` is called for only the few misses before that.
  std::optional<std::string> note(const Miss& miss, const std::function<ReadableKey()>& key);

 private:
  /// Sums over a window of about a minute, in which older misses fade.
  struct MissRate {
    std::uint64_t name = 0;
    EvictionCause kind{};
    double misses = 0;
    double seconds = 0;
    Clock::time_point latest{};
    std::vector<ReadableKey> samples{};
    RateLimit warnings{1, std::chrono::minutes(10)};

    double decay(Clock::time_point now) const;
  };

  MissRate& rate_of(const Miss& miss) REQUIRES(mutex_);

  Mutex mutex_;
  std::vector<MissRate> rates_ GUARDED_BY(mutex_);
  RateLimit all_warnings_ GUARDED_BY(mutex_){8, std::chrono::minutes(1)};
};

}  // namespace jitkeep
