#pragma once

#include <atomic>
#include <chrono>

namespace jitkeep {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;

/// Stands for "no timeout", yet can be added to a time without overflow.
inline constexpr Duration kForever = std::chrono::years(100);

/// Wall-clock time since 1970, for records that outlive the process.
inline Duration unix_time() { return std::chrono::system_clock::now().time_since_epoch(); }

class Stopwatch {
 public:
  Duration elapsed() const { return Clock::now() - start_; }

 private:
  Clock::time_point start_ = Clock::now();
};

/// A sum that any thread may add to.
class TotalDuration {
 public:
  void add(Duration time) { ticks_ += time.count(); }
  Duration get() const { return Duration(ticks_.load()); }

 private:
  std::atomic<Duration::rep> ticks_ = 0;
};

}  // namespace jitkeep
