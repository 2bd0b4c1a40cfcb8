#pragma once

#include <algorithm>

#include "support/time.h"

namespace jitkeep {

/// Allows a burst of events, and then one in each interval. Not thread-safe.
class RateLimit {
 public:
  RateLimit(int burst, Duration interval) : credit_(interval * (burst - 1)), interval_(interval) {}

  bool would_allow(Clock::time_point now) const { return now + credit_ >= paid_until_; }

  /// Counts the event if it is allowed.
  bool allow(Clock::time_point now) {
    if (!would_allow(now)) return false;
    paid_until_ = std::max(paid_until_, now) + interval_;
    return true;
  }

 private:
  Duration credit_;
  Duration interval_;
  Clock::time_point paid_until_ = Clock::time_point::min();
};

}  // namespace jitkeep
