#pragma once

#include <string>

#include "support/non_copyable.h"
#include "support/threads/mutex.h"
#include "support/time.h"

namespace jitkeep::cachectl {

/// Shows on standard error, if that is a terminal and the work takes a while. It leaves no trace.
/// Thread-safe.
class ProgressBar : NonCopyable {
 public:
  explicit ProgressBar(std::string activity) : activity_(std::move(activity)) {}
  ~ProgressBar();

  void show(std::size_t done, std::size_t total);

 private:
  const std::string activity_;
  PlainMutex mutex_;
  Clock::time_point next_draw_ GUARDED_BY(mutex_) = Clock::now() + std::chrono::milliseconds(300);
  bool drawn_ GUARDED_BY(mutex_) = false;
};

}  // namespace jitkeep::cachectl
