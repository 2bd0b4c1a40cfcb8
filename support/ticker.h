#pragma once

#include <condition_variable>
#include <functional>
#include <latch>
#include <mutex>
#include <thread>

#include "support/time.h"

namespace jitkeep {

/// Does a chore again and again on a thread of its own. `fork` and `exit` wait for a chore that is
/// under way, and none starts once the program is exiting. What it throws is dropped.
class Ticker {
 public:
  Ticker(const char* name, Duration period, std::function<void()> chore);
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  /// Waits for the chore, which therefore must not destroy it.
  ~Ticker();

  bool is_this_thread() const { return thread_.get_id() == std::this_thread::get_id(); }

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
