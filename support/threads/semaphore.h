#pragma once

#include <memory>

#include "support/threads/interruption.h"

namespace jitkeep {

/// Its permits return by themselves. It must outlive them.
class Semaphore {
  struct Release {
    void operator()(Semaphore* semaphore) const {
      const MutexLock lock(semaphore->mutex_);
      ++semaphore->free_;
      semaphore->released_.notify_one();
    }
  };

 public:
  using Permit = std::unique_ptr<Semaphore, Release>;

  explicit Semaphore(unsigned count) : free_(count) {}

  Permit wait() {
    const MutexLock lock(mutex_);
    while (free_ == 0) released_.wait(mutex_);
    --free_;
    return Permit(this);
  }

  /// For permits that last as long as a compile.
  Permit wait_unless_interrupted() {
    const MutexLock lock(mutex_);
    while (free_ == 0) wait_interruptibly(released_, mutex_);
    --free_;
    return Permit(this);
  }

 private:
  PlainMutex mutex_;
  CondVar released_;
  unsigned free_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep
