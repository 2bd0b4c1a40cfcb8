#pragma once

#include <atomic>

#include "support/time.h"

namespace jitkeep {

/// A sum of durations that any thread may add to.
class TimeTally {
 public:
  void add(Duration time) { ticks_ += time.count(); }
  Duration total() const { return Duration(ticks_.load()); }

 private:
  std::atomic<Duration::rep> ticks_ = 0;
};

}  // namespace jitkeep
