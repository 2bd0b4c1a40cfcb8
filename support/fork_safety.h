// What keeps a host's `fork` harmless, though it knows nothing of our sockets and threads.
#pragma once

#include <mutex>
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

/// Makes `fork` wait. A background thread holds it while it takes locks that a child will need.
std::unique_lock<std::mutex> hold_off_forks();

}  // namespace jitkeep
