// What keeps a host's `fork` harmless, though it knows nothing of our sockets and threads.
#pragma once

#include <shared_mutex>
#include <utility>

namespace jitkeep {

/// While this lives, a forked child's copy of the descriptor leads nowhere. A peer can then trust
/// that the socket closes when this process dies. It must not outlive the descriptor.
class KeptFromForks {
 public:
  KeptFromForks() = default;
  explicit KeptFromForks(int fd);
  KeptFromForks(KeptFromForks&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  KeptFromForks& operator=(KeptFromForks&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~KeptFromForks();

 private:
  int fd_ = -1;
};

/// Makes `fork` wait, 5 seconds at most. A background thread holds it while it takes locks that a
/// child will need. Any number may at once, as one may be waiting for another to end.
std::shared_lock<std::shared_mutex> hold_off_forks();

/// Waits as `fork` would.
void wait_for_background_work();

}  // namespace jitkeep
