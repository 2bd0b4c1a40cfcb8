#include "support/process/fork_safety.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdint>
#include <span>
#include <vector>

#include "support/threads/thread.h"

namespace jitkeep {
namespace {

// One word, so that a thread and a fork cannot miss each other: the low half counts the threads
// that hold off forks, and the high half the forks that are under way.
constinit std::atomic<std::uint64_t> gate = 0;
constexpr std::uint64_t kOneFork = std::uint64_t{1} << 32U;

constinit thread_local unsigned depth_in_gate = 0;

constinit PlainMutex descriptors_mutex;
constinit std::vector<int>* descriptors GUARDED_BY(descriptors_mutex) = nullptr;

bool try_to_pass_gate() {
  std::uint64_t seen = gate.load(std::memory_order_relaxed);
  while (seen < kOneFork) {
    if (gate.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed)) return true;
  }
  return false;
}

// Replaced and not closed: their owners still hold the numbers.
void invalidate(std::span<const int> fds) {
  const int placeholder = open("/", O_PATH | O_CLOEXEC);
  if (placeholder < 0) return;
  for (const int fd : fds) dup3(placeholder, fd, O_CLOEXEC);
  close(placeholder);
}

// The thread that forks counts as inside, so that the host's own handlers may call us.
void before_fork() JITKEEP_LOCKING(acquire_capability(descriptors_mutex)) {
  const std::uint64_t own = depth_in_gate++ > 0 ? 1 : 0;
  gate += kOneFork;
  wait_until([&] { return gate % kOneFork == own; }, std::chrono::seconds(5));
  descriptors_mutex.lock();
}

void after_fork_in_parent() JITKEEP_LOCKING(release_capability(descriptors_mutex)) {
  descriptors_mutex.unlock();
  --depth_in_gate;
  gate -= kOneFork;
}

void after_fork_in_child() JITKEEP_LOCKING(release_capability(descriptors_mutex)) {
  if (descriptors != nullptr) {
    invalidate(*descriptors);
    descriptors->clear();
  }
  descriptors_mutex.unlock();
  gate = --depth_in_gate > 0 ? 1 : 0;
}

__attribute__((constructor)) void guard_forks() {
  pthread_atfork(&before_fork, &after_fork_in_parent, &after_fork_in_child);
}

}  // namespace

void NoForks::enter() {
  if (depth_in_gate++ == 0 && !try_to_pass_gate()) wait_until(try_to_pass_gate, kForever);
}

void NoForks::leave() {
  if (--depth_in_gate == 0) gate.fetch_sub(1, std::memory_order_release);
}

bool Mutex::try_lock() {
  if (depth_in_gate == 0 && !try_to_pass_gate()) return false;
  ++depth_in_gate;
  if (mutex_.try_lock()) return true;
  NoForks::leave();
  return false;
}

CloseOnFork::CloseOnFork(int fd) : fd_(fd) {
  const MutexLock lock(descriptors_mutex);
  if (descriptors == nullptr) descriptors = new std::vector<int>;
  descriptors->push_back(fd);
}

CloseOnFork::~CloseOnFork() {
  if (fd_ < 0) return;
  invalidate({&fd_, 1});  // Or a fork before it is closed would keep it open.
  const MutexLock lock(descriptors_mutex);
  std::erase(*descriptors, fd_);
}

}  // namespace jitkeep
