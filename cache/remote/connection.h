#pragma once

#include <span>
#include <vector>

#include "cache/remote/address.h"
#include "cache/remote/wire.h"
#include "support/files/file.h"
#include "support/process/fork_safety.h"
#include "support/time.h"

namespace jitkeep::remote {

/// One connection to the server, for one thread at a time. After a throw it must be dropped.
///
/// The socket is ours, as hiredis's own would raise SIGPIPE, pass to children, wait without end for
/// a name, and time each system call instead of the whole exchange.
class Connection {
 public:
  /// Connects and logs in, all within the timeout.
  Connection(const Address& address, Duration timeout);

  /// Sends them together. It may take the timeout, and a second more for every 4 MiB that move.
  std::vector<Reply> exchange(std::span<const Command> commands);

 private:
  void connect(const Address& address);
  void log_in(const Address& address);
  std::vector<Reply> send_and_receive(std::span<const Command> commands);
  void wait_for(short event) const;
  std::size_t count_transferred(ssize_t count);

  const Duration timeout_;
  Clock::time_point deadline_;
  UniqueFd socket_;
  CloseOnFork close_on_fork_;
};

}  // namespace jitkeep::remote
