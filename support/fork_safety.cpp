#include "support/fork_safety.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "support/time.h"

namespace jitkeep {
namespace {

/// Background work may run a destructor of the program's, and that may be waiting for the thread
/// that forks or exits, or be that thread. So the wait has an end.
bool lock_patiently(std::shared_mutex& background_work) {
  const Stopwatch waited;
  while (!background_work.try_lock()) {
    if (waited.elapsed() > std::chrono::seconds(5)) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

constinit thread_local bool holds_background_work = false;

class ForkHandlers {
 public:
  /// Never destroyed, as handlers cannot be removed.
  static ForkHandlers& instance() {
    static auto* const handlers = new ForkHandlers;
    return *handlers;
  }

  std::shared_mutex background_work;
  std::mutex descriptors_mutex;
  std::vector<int> descriptors;

 private:
  ForkHandlers() { pthread_atfork(&before, &after, &after_in_child); }

  static void before() {
    holds_background_work = lock_patiently(instance().background_work);
    instance().descriptors_mutex.lock();
  }

  static void after() {
    instance().descriptors_mutex.unlock();
    if (holds_background_work) instance().background_work.unlock();
  }

  // Replaced and not closed: their owners still hold the numbers.
  static void after_in_child() {
    if (const int nowhere = open("/", O_PATH | O_CLOEXEC); nowhere >= 0) {
      for (const int fd : instance().descriptors) dup3(nowhere, fd, O_CLOEXEC);
      close(nowhere);
    }
    instance().descriptors.clear();
    instance().descriptors_mutex.unlock();
    // It knows its writer by a thread ID that the child does not have, so it cannot be unlocked.
    std::construct_at(&instance().background_work);
  }
};

}  // namespace

KeptFromForks::KeptFromForks(int fd) : fd_(fd) {
  const std::scoped_lock lock(ForkHandlers::instance().descriptors_mutex);
  ForkHandlers::instance().descriptors.push_back(fd);
}

KeptFromForks::~KeptFromForks() {
  if (fd_ < 0) return;
  const std::scoped_lock lock(ForkHandlers::instance().descriptors_mutex);
  std::erase(ForkHandlers::instance().descriptors, fd_);
}

std::shared_lock<std::shared_mutex> hold_off_forks() {
  return std::shared_lock(ForkHandlers::instance().background_work);
}

void wait_for_background_work() {
  std::shared_mutex& background_work = ForkHandlers::instance().background_work;
  if (lock_patiently(background_work)) background_work.unlock();
}

}  // namespace jitkeep
