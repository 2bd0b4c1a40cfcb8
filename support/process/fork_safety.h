// What keeps a host's `fork` harmless, though it knows nothing of our locks, sockets and threads.
//
// A child has only the thread that forked. So what it shares with its parent is guarded by a Mutex,
// which no other thread holds at a fork; and what has threads, waiters or peers is a PerProcess.
#pragma once

#include <atomic>
#include <mutex>
#include <utility>

#include "support/non_copyable.h"
#include "support/threads/mutex.h"

namespace jitkeep {

/// While one lives on any other thread, `fork` waits, for 5 seconds at most: that thread may be
/// running a destructor or a policy of the program's, which may be waiting for the one that forks.
/// They nest.
class NoForks : NonCopyable {
 public:
  NoForks() { enter(); }
  ~NoForks() { leave(); }

 private:
  friend class Mutex;
  static void enter();
  static void leave();
};

/// It holds off forks while it is locked. Unlike handlers that lock every mutex, that needs no
/// order among them.
class JITKEEP_LOCKING(capability("mutex")) Mutex {
 public:
  void lock() JITKEEP_LOCKING(acquire_capability()) {
    NoForks::enter();
    mutex_.lock();
  }
  bool try_lock() JITKEEP_LOCKING(try_acquire_capability(true));
  void unlock() JITKEEP_LOCKING(release_capability()) {
    mutex_.unlock();
    NoForks::leave();
  }
  void assume_held() const JITKEEP_LOCKING(assert_capability(this)) {}

 private:
  std::mutex mutex_;
};

/// Made on first use and never destroyed, so it serves static destructors and threads that outlive
/// `main`. Unlike a function's static, no fork can catch it half made.
template <class T>
class NoDestructor {
 public:
  /// `make` gives a pointer from `new`.
  T& get(const auto& make) {
    if (T* const known = value_.load(std::memory_order_acquire)) [[likely]]
      return *known;
    const MutexLock lock(mutex_);
    if (value_ == nullptr) value_ = make();
    return *value_;
  }
  T& get() {
    return get([] { return new T(); });
  }

 private:
  std::atomic<T*> value_ = nullptr;
  Mutex mutex_;
};

/// While this lives, a forked child's copy of the descriptor is invalid, and afterwards ours
/// is too. A peer can then trust that the socket closes when this process dies. Make it under the
/// same NoForks as the descriptor, which must outlive it.
class CloseOnFork {
 public:
  CloseOnFork() = default;
  explicit CloseOnFork(int fd);
  CloseOnFork(CloseOnFork&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  CloseOnFork& operator=(CloseOnFork&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~CloseOnFork();

 private:
  int fd_ = -1;
};

}  // namespace jitkeep
