#include "support/threads/interruption.h"

#include <utility>

namespace jitkeep {
namespace {

constinit thread_local const std::function<bool()>* innermost_check = nullptr;

}  // namespace

InterruptScope::InterruptScope(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)), outer_(std::exchange(innermost_check, &should_stop_)) {}

InterruptScope::~InterruptScope() { innermost_check = outer_; }

bool is_interruptible() { return innermost_check != nullptr && *innermost_check; }

void throw_if_interrupted() {
  if (is_interruptible() && (*innermost_check)()) throw Interrupted();
}

void wait_interruptibly(CondVar& signal, PlainMutex& mutex) {
  if (signal.wait(mutex, Clock::now() + (is_interruptible() ? kInterruptPoll : kForever))) return;
  mutex.unlock();
  try {
    throw_if_interrupted();
  } catch (...) {
    mutex.lock();
    throw;
  }
  mutex.lock();
}

}  // namespace jitkeep
