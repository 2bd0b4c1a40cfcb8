// Locks that Clang can check, with -Wthread-safety. The standard library's carry no annotations.
#pragma once

#include <condition_variable>
#include <mutex>

#include "support/time.h"

#ifdef __clang__
#define JITKEEP_LOCKING(attribute) __attribute__((attribute))
#else
#define JITKEEP_LOCKING(attribute)
#endif
#define GUARDED_BY(mutex) JITKEEP_LOCKING(guarded_by(mutex))
#define REQUIRES(mutex) JITKEEP_LOCKING(requires_capability(mutex))

namespace jitkeep {

/// For what a forked child never touches. Anything else needs the Mutex of fork_safety.h.
class JITKEEP_LOCKING(capability("mutex")) PlainMutex {
 public:
  void lock() JITKEEP_LOCKING(acquire_capability()) { mutex_.lock(); }
  void unlock() JITKEEP_LOCKING(release_capability()) { mutex_.unlock(); }
  /// For a callback that runs under the lock, which Clang cannot know.
  void assume_held() const JITKEEP_LOCKING(assert_capability(this)) {}

 private:
  friend class CondVar;
  std::mutex mutex_;
};

template <class Lockable>
class JITKEEP_LOCKING(scoped_lockable) MutexLock {
 public:
  explicit MutexLock(Lockable& mutex) JITKEEP_LOCKING(acquire_capability(mutex)) : lock_(mutex) {}
  ~MutexLock() JITKEEP_LOCKING(release_capability()) = default;

  void lock() JITKEEP_LOCKING(acquire_capability()) { lock_.lock(); }
  void unlock() JITKEEP_LOCKING(release_capability()) { lock_.unlock(); }

 private:
  std::unique_lock<Lockable> lock_;
};

/// A wait may end for no reason, so it stands in a loop.
class CondVar {
 public:
  /// False once the deadline has passed.
  bool wait(PlainMutex& mutex, Clock::time_point deadline = Clock::now() + kForever)
      REQUIRES(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    const std::cv_status status = signal_.wait_until(lock, deadline);
    lock.release();
    return status == std::cv_status::no_timeout;
  }

  void notify_one() { signal_.notify_one(); }
  void notify_all() { signal_.notify_all(); }

 private:
  std::condition_variable signal_;
};

}  // namespace jitkeep
