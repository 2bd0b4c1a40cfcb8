#include "support/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "support/fail.h"
#include "support/units.h"

namespace jitkeep {
namespace {

using Length = std::uint32_t;

/// Most messages fit, and so arrive in one system call.
constexpr std::size_t kUsualBuffer = 8192;

void check_length(std::size_t length) {
  if (length > Channel::kMaxMessage.value) {
    fail(ErrorCode::corrupt_data, "a message of {} is above the limit of {}", format_size({length}),
         format_size(Channel::kMaxMessage));
  }
}

}  // namespace

Channel::Channel(UniqueFd socket, Duration timeout) : socket_(std::move(socket)) {
  if (timeout != kForever) set_timeout(timeout);
}

std::pair<UniqueFd, UniqueFd> Channel::socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_errno("create a socket");
  }
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

// Socket timeouts instead of poll() keep a round trip at two system calls.
void Channel::set_timeout(Duration timeout) {
  timeout_ = timeout;
  // To a socket, zero means no timeout at all.
  const auto micros =
      std::chrono::ceil<std::chrono::microseconds>(std::max(timeout, Duration(1))).count();
  const timeval limit{.tv_sec = micros / 1'000'000, .tv_usec = micros % 1'000'000};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    if (setsockopt(socket_.get(), SOL_SOCKET, option, &limit, sizeof limit) != 0) {
      fail_errno("set a socket's timeout");
    }
  }
}

void Channel::send(ByteView message) const {
  check_length(message.size());
  const auto length = static_cast<Length>(message.size());
  Bytes frame(sizeof length + length, '\0');
  std::memcpy(frame.data(), &length, sizeof length);
  message.copy(frame.data() + sizeof length, length);

  const Stopwatch waited;
  int flags = 0;
  for (ByteView rest = frame; !rest.empty();) {
    const ssize_t count = ::send(socket_.get(), rest.data(), rest.size(), flags | MSG_NOSIGNAL);
    if (count < 0) flags = flags_for_retry(waited);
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
  Length length = 0;
  if (!fill(sizeof length)) return std::nullopt;
  std::memcpy(&length, buffer_.data(), sizeof length);
  check_length(length);
  if (!fill(sizeof length + length)) return std::nullopt;
  consumed_ = sizeof length + length;
  return ByteView(buffer_).substr(sizeof length, length);
}

bool Channel::fill(std::size_t wanted) {
  buffer_.resize(std::max({buffer_.size(), wanted, kUsualBuffer}));
  const Stopwatch waited;
  int flags = 0;
  while (filled_ < wanted) {
    const ssize_t count = recv(socket_.get(), &buffer_[filled_], buffer_.size() - filled_, flags);
    if (count == 0 || (count < 0 && errno == ECONNRESET)) return false;
    if (count < 0) flags = flags_for_retry(waited);
    if (count > 0) filled_ += count;
  }
  return true;
}

// A signal restarts the socket's timer, so a stream of them must not hide the deadline. Past it
// there is one last look: this process may have been suspended while the answer came.
int Channel::flags_for_retry(const Stopwatch& waited) const {
  if (errno == EAGAIN) fail(ErrorCode::timeout, "no answer in {}", format_duration(timeout_));
  if (errno != EINTR) fail_errno("use a socket");
  return waited.elapsed() >= timeout_ ? MSG_DONTWAIT : 0;
}

bool Channel::hung_up(Duration patience) const {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(patience);
  const timespec limit{.tv_sec = seconds.count(), .tv_nsec = (patience - seconds).count()};
  pollfd watched{.fd = socket_.get(), .events = POLLRDHUP, .revents = 0};
  return ppoll(&watched, 1, &limit, nullptr) > 0;
}

void Channel::hang_up() const { shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace jitkeep
