#include "support/threads/thread.h"

#include <pthread.h>

#include <system_error>
#include <utility>

#include "support/fail.h"
#include "support/process/signal_mask.h"

namespace jitkeep {

std::thread start_background_thread(const char* name, std::function<void()> body) {
  const SignalMask inherited_by_the_thread(SIG_SETMASK, all_signals());
  try {
    return std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      body();
    });
  } catch (const std::system_error& error) {
    fail(ErrorCode::system, "cannot start a thread: {}", error.what());
  }
}

bool wait_until(const std::function<bool()>& condition, Duration timeout) {
  const Stopwatch waited;
  while (!condition()) {
    if (waited.elapsed() > timeout) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

}  // namespace jitkeep
