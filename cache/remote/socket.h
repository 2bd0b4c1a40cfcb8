#pragma once

#include "cache/remote/address.h"
#include "support/files/file.h"
#include "support/process/fork_safety.h"
#include "support/time.h"

namespace jitkeep::remote {

/// A TCP connection with a deadline, which is a second later for every 4 MiB that move.
///
/// hiredis's own would raise SIGPIPE, pass to children, wait without end for a name, and time each
/// system call instead of the whole exchange.
class Socket {
 public:
  Socket(const Node& node, Duration timeout);

  void restart_timeout() { deadline_ = Clock::now() + timeout_; }

  /// If the peer has hung up, it is `receive` that throws, once the peer's last words are read.
  void send(ByteView bytes);

  /// Waits for what comes next.
  Bytes receive();

 private:
  void wait_for(short event) const;
  std::size_t count_transferred(ssize_t count);

  const Duration timeout_;
  Clock::time_point deadline_;
  UniqueFd socket_;
  CloseOnFork close_on_fork_;
};

}  // namespace jitkeep::remote
