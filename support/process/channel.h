#pragma once

#include <sys/types.h>

#include <optional>
#include <utility>

#include "support/bytes.h"
#include "support/files/file.h"
#include "support/process/fork_safety.h"
#include "support/time.h"

namespace jitkeep {

/// Whole messages over a stream socket: `frame = length[4, little-endian] message`.
///
/// One thread may send while another receives. Never raises SIGPIPE. After a throw the stream is
/// out of step, so the channel must be dropped.
class Channel {
 public:
  static constexpr ByteCount kMaxMessage = 2_GiB;

  /// Throws ErrorCode::timeout when the peer is silent for `timeout`.
  explicit Channel(UniqueFd socket, Duration timeout = kForever);

  /// Two connected sockets.
  static std::pair<UniqueFd, UniqueFd> socket_pair();

  void send(ByteView message) const;
  /// One message, with the first `size` bytes of a file in its middle. It holds little of them in
  /// memory, and sends zeros for what it cannot read.
  void send(ByteView front, const UniqueFd& file, std::size_t size, ByteView back) const;

  /// Nothing when the peer has gone. The view lasts until the next call.
  std::optional<ByteView> receive();

  /// Watches for a message for some microseconds without sleeping, as waking up takes longer than
  /// a quick peer does. It yields to any thread that wants the core.
  void expect_reply_soon() const;

  bool has_input_within(Duration timeout) const;

  /// Ends the last message's view early, and frees the buffer if that message made it grow.
  void release_message();

  /// Whether the peer has gone, waiting up to `timeout` for that. Reads nothing.
  bool hung_up(Duration timeout = {}) const;

  /// Ends the connection, which wakes a thread that waits in `receive`.
  void hang_up() const;

  /// As `hang_up`, but a final message can still be sent.
  void stop_receiving() const;
  void wait_for_peer_to_hang_up(Duration timeout) const { poll_for(socket_, 0, timeout); }

  /// See CloseOnFork.
  void close_on_fork() { close_on_fork_ = CloseOnFork(socket_.get()); }

  /// The process that connected to us; zero if it is outside our PID namespace.
  pid_t peer() const;

  void set_timeout(Duration timeout) { timeout_ = timeout; }

 private:
  void write(ByteView bytes) const;
  bool fill(std::size_t wanted);
  void wait_for(short event) const;

  UniqueFd socket_;
  CloseOnFork close_on_fork_;
  Duration timeout_;
  Bytes buffer_;
  std::size_t filled_ = 0;
  std::size_t consumed_ = 0;
};

}  // namespace jitkeep
