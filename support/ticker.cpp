#include "support/ticker.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <utility>

#include "support/fork_safety.h"
#include "support/thread.h"

namespace jitkeep {
namespace {

// A chore may destroy the program's objects, which must not race with its static destructors.
constinit std::atomic<bool> exiting = false;
constinit std::atomic<int> running_chores = 0;

// One of those destructors may be waiting for the thread that exits, so the wait has an end.
void stop_all_chores() {
  if (!exiting.exchange(true))
    wait_until([] { return running_chores == 0; }, std::chrono::seconds(5));
}

// `atexit` comes too late for statics that are made after it. But `exit` destroys its own thread's
// objects before any of those, and that is usually the main thread.
void stop_chores_at_exit() {
  struct Sentinel {
    ~Sentinel() { stop_all_chores(); }
  };
  const NoForks no_forks;
  [[maybe_unused]] static const int registered = std::atexit(stop_all_chores);
  if (gettid() == getpid()) {
    [[maybe_unused]] static thread_local const Sentinel sentinel;
  }
}

void attempt(const std::function<void()>& chore) {
  const NoForks no_forks;
  ++running_chores;
  try {
    if (!exiting) chore();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next round tries again.
  }
  --running_chores;
}

}  // namespace

Ticker::Ticker(const char* name, Duration period, std::function<void()> chore) {
  stop_chores_at_exit();
  thread_ = start_background_thread(name, [this, period, chore = std::move(chore)] {
    started_.count_down();
    while (sleep_for(period)) attempt(chore);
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
