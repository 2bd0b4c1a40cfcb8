#include "support/process/process_id.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

namespace jitkeep {
namespace {

constinit std::atomic<pid_t> known_id = 0;

void remember_id() { known_id = getpid(); }

// Registered at load time, so that it runs before the fork handlers of code that uses us.
__attribute__((constructor)) void follow_forks() {
  if (pthread_atfork(nullptr, nullptr, &remember_id) == 0) remember_id();
}

}  // namespace

pid_t process_id() {
  const pid_t id = known_id;
  return id != 0 ? id : getpid();
}

pid_t thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

}  // namespace jitkeep
