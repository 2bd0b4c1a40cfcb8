#include "cache/remote/socket.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <future>
#include <memory>

#include "support/fail.h"
#include "support/text/units.h"
#include "support/threads/thread.h"

namespace jitkeep::remote {
namespace {

constexpr Duration kAllowedForByte = Duration(std::chrono::seconds(1)) / (4_MiB).value;

struct Resolved {
  std::unique_ptr<addrinfo, void (*)(addrinfo*)> places;
  int error;
};

Resolved look_up_host(const std::string& host, std::uint16_t port, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  return {.places = {found, freeaddrinfo}, .error = error};
}

/// A name server cannot be given a deadline, so a thread is left to wait for it.
Resolved resolve(const Node& node, Clock::time_point deadline) {
  // The resolver has locks of its own, which it takes as it starts. Forks must not wait for more.
  std::optional<NoForks> no_forks(std::in_place);
  if (Resolved numeric = look_up_host(node.host, node.port, AI_NUMERICHOST); numeric.places)
    return numeric;
  const auto task = std::make_shared<std::packaged_task<Resolved()>>(
      [host = node.host, port = node.port] { return look_up_host(host, port, 0); });
  std::future<Resolved> answer = task->get_future();
  start_background_thread("jitkeep-resolve", [task] { (*task)(); }).detach();
  answer.wait_for(std::chrono::milliseconds(50));
  no_forks.reset();
  if (answer.wait_until(deadline) != std::future_status::ready) {
    fail(ErrorCode::timeout, "its name was not resolved in time");
  }
  Resolved named = answer.get();
  if (!named.places) fail(ErrorCode::system, "cannot find its host: {}", gai_strerror(named.error));
  return named;
}

/// Sets errno to how a connection in progress has ended.
bool has_connected(const UniqueFd& socket) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  errno = error;
  return error == 0;
}

}  // namespace

Socket::Socket(const Node& node, Duration timeout)
    : timeout_(timeout), deadline_(Clock::now() + timeout) {
  const Resolved resolved = resolve(node, deadline_);
  for (const addrinfo* place = resolved.places.get(); place != nullptr; place = place->ai_next) {
    {
      const NoForks no_forks;
      close_on_fork_ = {};
      socket_ = UniqueFd(socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
      if (!socket_) continue;
      close_on_fork_ = CloseOnFork(socket_.get());
    }
    const int on = 1;
    setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (::connect(socket_.get(), place->ai_addr, place->ai_addrlen) != 0 && errno != EINPROGRESS)
      continue;
    // An address that swallows packets leaves time for the next.
    if (place->ai_next == nullptr) wait_for(POLLOUT);
    if (poll_for(socket_, POLLOUT, (deadline_ - Clock::now()) / 2) && has_connected(socket_))
      return;
  }
  fail_errno("connect", "to it");
}

void Socket::send(ByteView bytes) {
  while (!bytes.empty()) {
    wait_for(POLLOUT);
    const ssize_t count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET)) return;
    bytes.remove_prefix(count_transferred(count));
  }
}

Bytes Socket::receive() {
  Bytes block((64_KiB).value, '\0');
  wait_for(POLLIN);
  const ssize_t count = recv(socket_.get(), block.data(), block.size(), 0);
  if (count == 0) fail(ErrorCode::system, "it closed the connection");
  block.resize(count_transferred(count));
  return block;
}

void Socket::wait_for(short event) const {
  if (!poll_for(socket_, event, deadline_ - Clock::now())) {
    fail(ErrorCode::timeout, "it gave no answer in {} (JITKEEP_REMOTE_TIMEOUT)",
         format_duration(timeout_));
  }
}

std::size_t Socket::count_transferred(ssize_t count) {
  if (count < 0 && errno != EAGAIN) fail_errno("talk", "to it");
  count = std::max<ssize_t>(count, 0);
  deadline_ += kAllowedForByte * count;
  return count;
}

}  // namespace jitkeep::remote
