#pragma once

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

}  // namespace jitkeep
