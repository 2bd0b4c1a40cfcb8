#pragma once

#include <condition_variable>
#include <functional>
#include <latch>
#include <mutex>
#include <thread>

#include "support/time.h"

namespace jitkeep {

/// Attempts a chore again and again, on a thread of its own; see support/process/chores.h.
class Ticker {
 public:
  Ticker(const char* name, Duration period, std::function<void()> chore);
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  /// Waits for the chore, which therefore must not destroy it.
  ~Ticker();

 private:
  /// False if it is time to stop.
  bool sleep_for(Duration period);

  std::latch started_{1};
  std::mutex mutex_;
  std::condition_variable told_to_stop_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace jitkeep
