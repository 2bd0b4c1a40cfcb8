#include "support/threads/ticker.h"

#include <utility>

#include "support/process/chores.h"
#include "support/threads/thread.h"

namespace jitkeep {

Ticker::Ticker(const char* name, Duration period, std::function<void()> chore) {
  stop_chores_at_exit();
  thread_ = start_background_thread(name, [this, period, chore = std::move(chore)] {
    started_.count_down();
    while (sleep_for(period)) attempt_chore(chore);
  });
  // A starting thread may hold an allocator's lock, and not every allocator survives a fork then.
  started_.wait();
}

Ticker::~Ticker() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  told_to_stop_.notify_one();
  thread_.join();
}

bool Ticker::sleep_for(Duration period) {
  std::unique_lock lock(mutex_);
  return !told_to_stop_.wait_for(lock, period, [this] { return stopping_; });
}

}  // namespace jitkeep
