// What the waits for a compile know of the thread's InterruptScope.
#pragma once

#include <jitkeep/interrupt.h>

#include "support/threads/mutex.h"

namespace jitkeep {

inline constexpr Duration kInterruptPoll = std::chrono::milliseconds(50);

bool is_interruptible();

/// It runs the user's code, so no lock may be held.
void throw_if_interrupted();

/// One wait, which an interrupt may end by throwing. The lock is held again either way.
void wait_interruptibly(CondVar& signal, PlainMutex& mutex) REQUIRES(mutex);

}  // namespace jitkeep
