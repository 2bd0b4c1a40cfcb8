#include "support/process/channel.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "support/fail.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

using FrameLength = std::uint32_t;

/// Most messages fit, and so arrive in one system call.
constexpr std::size_t kUsualBuffer = 8192;

constexpr Duration kLongestSpin = std::chrono::microseconds(60);

void check_length(std::size_t length) {
  if (length > Channel::kMaxMessage.value) {
    fail(ErrorCode::corrupt_data, "a message of {} is above the limit of {}", format_size({length}),
         format_size(Channel::kMaxMessage));
  }
}

/// The start of a frame whose message has `length` bytes.
Bytes frame_of(ByteView front, std::size_t length) {
  check_length(length);
  Bytes frame(raw_bytes(static_cast<FrameLength>(length)));
  frame += front;
  return frame;
}

}  // namespace

Channel::Channel(UniqueFd socket, Duration timeout)
    : socket_(std::move(socket)), timeout_(timeout) {}

std::pair<UniqueFd, UniqueFd> Channel::socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_errno("create a socket");
  }
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

void Channel::send(ByteView message) const { write(frame_of(message, message.size())); }

void Channel::send(ByteView front, const UniqueFd& file, std::size_t size, ByteView back) const {
  constexpr std::size_t kPart = (256_KiB).value;
  write(frame_of(front, front.size() + size + back.size()));
  for (std::size_t offset = 0; offset < size; offset += kPart) {
    const std::size_t wanted = std::min(kPart, size - offset);
    Bytes part = read_at(file, offset, wanted);
    part.resize(wanted);
    write(part);
  }
  write(back);
}

void Channel::write(ByteView bytes) const {
  for (ByteView rest = bytes; !rest.empty();) {
    const ssize_t count =
        ::send(socket_.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) fail_errno("use a socket");
    if (count < 0) wait_for(POLLOUT);
    if (count > 0) rest.remove_prefix(count);
  }
}

void Channel::release_message() {
  filled_ -= consumed_;
  std::memmove(buffer_.data(), buffer_.data() + std::exchange(consumed_, 0), filled_);
  if (buffer_.size() > kUsualBuffer && filled_ <= kUsualBuffer) {
    buffer_.resize(kUsualBuffer);
    buffer_.shrink_to_fit();
  }
}

std::optional<ByteView> Channel::receive() {
  release_message();
  if (!fill(sizeof(FrameLength))) return std::nullopt;
  const auto length = read_raw<FrameLength>(buffer_);
  check_length(length);
  if (!fill(sizeof length + length)) return std::nullopt;
  consumed_ = sizeof length + length;
  return ByteView(buffer_).substr(sizeof length, length);
}

bool Channel::fill(std::size_t wanted) {
  while (filled_ < wanted) {
    // A length that no bytes follow takes little memory.
    const std::size_t trusted = std::max(4 * filled_, (1_MiB).value);
    buffer_.resize(std::max({buffer_.size(), std::min(wanted, trusted), kUsualBuffer}));
    // A thread that waits in recv is also woken, for nothing, when the peer reads what it sent.
    wait_for(POLLIN);
    const ssize_t count =
        recv(socket_.get(), &buffer_[filled_], buffer_.size() - filled_, MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno == ECONNRESET)) return false;
    if (count < 0 && errno != EAGAIN) fail_errno("use a socket");
    if (count > 0) filled_ += count;
  }
  return true;
}

void Channel::wait_for(short event) const {
  if (!poll_for(socket_, event, timeout_)) {
    fail(ErrorCode::timeout, "no answer in {}", format_duration(timeout_));
  }
}

bool Channel::has_input_within(Duration timeout) const {
  return poll_for(socket_, POLLIN, timeout);
}

bool Channel::hung_up(Duration timeout) const { return poll_for(socket_, POLLRDHUP, timeout); }

void Channel::expect_reply_soon() const {
  const Stopwatch waited;
  while (!poll_for(socket_, POLLIN, {}) && waited.elapsed() < kLongestSpin) sched_yield();
}

pid_t Channel::peer() const {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size);
  return credentials.pid;
}

void Channel::stop_receiving() const { shutdown(socket_.get(), SHUT_RD); }

void Channel::hang_up() const {
  if (socket_) shutdown(socket_.get(), SHUT_RDWR);
}

}  // namespace jitkeep
