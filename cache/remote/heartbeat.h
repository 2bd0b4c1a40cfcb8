#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "support/time.h"

namespace jitkeep::remote {

/// Calls a function once in each period, on a thread of its own, and drops what it throws. Unlike a
/// Ticker's chore it may wait for the network, as neither `fork` nor `exit` waits for it.
class Heartbeat {
 public:
  Heartbeat(Duration period, std::function<void()> beat);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

  /// Unless it runs. False if there can be no thread. Thread-safe.
  bool start();

 private:
  void run() const;

  const Duration period_;
  const std::function<void()> beat_;
  std::promise<void> stop_;
  const std::future<void> stopped_ = stop_.get_future();
  std::mutex mutex_;
  std::thread thread_;
};

}  // namespace jitkeep::remote
