#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "support/threads/interruption.h"

namespace jitkeep {

/// A counting semaphore whose permits return by themselves. It must outlive them.
class Semaphore {
  struct Return {
    void operator()(Semaphore* permits) const {
      const std::scoped_lock lock(permits->mutex_);
      ++permits->free_;
      permits->returned_.notify_one();
    }
  };

 public:
  using Permit = std::unique_ptr<Semaphore, Return>;

  explicit Semaphore(unsigned count) : free_(count) {}

  Permit wait() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [this] { return free_ > 0; });
    return take();
  }

  /// For permits that last as long as a compile.
  Permit wait_unless_interrupted() {
    std::unique_lock lock(mutex_);
    wait_interruptibly(returned_, lock, [this] { return free_ > 0; });
    return take();
  }

 private:
  Permit take() {
    --free_;
    return Permit(this);
  }

  std::mutex mutex_;
  std::condition_variable returned_;
  unsigned free_;
};

}  // namespace jitkeep
