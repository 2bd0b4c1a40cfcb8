#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "support/bytes.h"
#include "support/time.h"

namespace jitkeep::remote {

/// Work that no call should wait for, done in order on one thread. The destructor finishes it, and
/// `exit` gives it 5 seconds. What an errand throws is dropped. Thread-safe.
class Errands {
 public:
  static constexpr ByteCount kMostWaiting = 128_MiB;

  /// The routine is done once in each period, between errands.
  Errands(Duration period, std::function<void()> routine);
  Errands(const Errands&) = delete;
  Errands& operator=(const Errands&) = delete;
  ~Errands();

  /// `size` is what it holds. False if there is no room for it, or no thread.
  bool add(std::function<void()> errand, ByteCount size = {});

  /// For the routine's sake. False if there can be no thread.
  bool start();

 private:
  void serve();

  const Duration period_;
  const std::function<void()> routine_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<std::function<void()>, ByteCount>> waiting_;
  ByteCount waiting_bytes_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace jitkeep::remote
