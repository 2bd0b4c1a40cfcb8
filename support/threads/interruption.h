// What the waits for a compile know of the thread's InterruptScope.
#pragma once

#include <condition_variable>
#include <mutex>

#include <jitkeep/interrupt.h>

#include "support/time.h"

namespace jitkeep {

inline constexpr Duration kInterruptPoll = std::chrono::milliseconds(50);

bool is_interruptible();

/// It runs the user's code, so no lock may be held.
void throw_if_interrupted();

/// If it throws, the lock is not held.
void wait_interruptibly(std::condition_variable& signal, std::unique_lock<std::mutex>& lock,
                        const auto& is_done) {
  if (!is_interruptible()) return signal.wait(lock, is_done);
  while (!signal.wait_for(lock, kInterruptPoll, is_done)) {
    lock.unlock();
    throw_if_interrupted();
    lock.lock();
  }
}

}  // namespace jitkeep
