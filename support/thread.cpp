#include "support/thread.h"

#include <pthread.h>

#include <csignal>
#include <memory>
#include <system_error>
#include <utility>

#include "support/fail.h"

namespace jitkeep {
namespace {

class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace

std::thread start_background_thread(const char* name, std::function<void()> body) {
  const SignalsBlocked inherited_by_the_thread;
  try {
    return std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      body();
    });
  } catch (const std::system_error& error) {
    fail(ErrorCode::system, "cannot start a thread: {}", error.what());
  }
}

std::future<void> start_detached_thread(const char* name, std::function<void()> body) {
  const auto end = std::make_shared<std::promise<void>>();
  std::future<void> ended = end->get_future();
  start_background_thread(name, [end, body = std::move(body)] {
    body();
    end->set_value();
  }).detach();
  return ended;
}

bool wait_until(const std::function<bool()>& condition, Duration patience) {
  const Stopwatch waited;
  while (!condition()) {
    if (waited.elapsed() > patience) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

}  // namespace jitkeep
