#include "support/process/exit_guard.h"

#include <unistd.h>

#include <cstdlib>

#include "support/process/process_id.h"
#include "support/threads/thread.h"

namespace jitkeep {
namespace {

constinit std::atomic<bool> exiting = false;
constinit std::atomic<int> live_guards = 0;
constinit thread_local bool holds_guard = false;

// Guarded work may be waiting for the thread that exits, so the wait has an end.
void wait_for_guards() {
  if (!exiting.exchange(true)) wait_until([] { return live_guards == 0; }, std::chrono::seconds(5));
}

}  // namespace

// `atexit` comes too late for statics that are made after it. But `exit` destroys its own thread's
// objects before any of those, and that is usually the main thread.
void ExitGuard::install() {
  struct Sentinel {
    ~Sentinel() { wait_for_guards(); }
  };
  const NoForks no_forks;
  [[maybe_unused]] static const int registered = std::atexit(wait_for_guards);
  if (thread_id() == getpid()) {
    [[maybe_unused]] static thread_local const Sentinel sentinel;
  }
}

bool ExitGuard::is_held_by_this_thread() { return holds_guard; }

ExitGuard::ExitGuard() {
  ++live_guards;
  holds_guard = true;
}

ExitGuard::~ExitGuard() {
  holds_guard = false;
  --live_guards;
}

ExitGuard::operator bool() const { return !exiting; }

}  // namespace jitkeep
