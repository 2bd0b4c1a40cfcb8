#include "support/process/chores.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <exception>

#include "support/process/fork_safety.h"
#include "support/threads/thread.h"

namespace jitkeep {
namespace {

constinit std::atomic<bool> exiting = false;
constinit std::atomic<int> running_chores = 0;
constinit thread_local bool doing_chore = false;

// One of those destructors may be waiting for the thread that exits, so the wait has an end.
void stop_all_chores() {
  if (!exiting.exchange(true))
    wait_until([] { return running_chores == 0; }, std::chrono::seconds(5));
}

}  // namespace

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

void attempt_chore(const std::function<void()>& chore) {
  const NoForks no_forks;
  ++running_chores;
  doing_chore = true;
  try {
    if (!exiting) chore();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next round tries again.
  }
  doing_chore = false;
  --running_chores;
}

bool is_doing_chore() { return doing_chore; }

}  // namespace jitkeep
