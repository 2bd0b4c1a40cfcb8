#include "support/threads/thread.h"

#include <pthread.h>

#include <system_error>
#include <utility>

#include "support/fail.h"
#include "support/process/signal_mask.h"

namespace jitkeep {
namespace {

constinit thread_local bool is_background = false;

}  // namespace

std::thread start_background_thread(const char* name, std::function<void()> body) {
  const SignalMask inherited_by_the_thread(SIG_SETMASK, all_signals());
  try {
    return std::thread([name, body = std::move(body)] {
      mark_as_background_thread(name);
      body();
    });
  } catch (const std::system_error& error) {
    fail(ErrorCode::system, "cannot start a thread: {}", error.what());
  }
}

void mark_as_background_thread(const char* name) {
  pthread_setname_np(pthread_self(), name);
  is_background = true;
}

bool is_background_thread() { return is_background; }

bool wait_until(const std::function<bool()>& condition, Duration timeout) {
  const Stopwatch waited;
  while (!condition()) {
    if (waited.elapsed() > timeout) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

}  // namespace jitkeep
