#include "cache/remote/connection.h"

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
  const NoForks no_forks;  // The resolver has locks of its own.
  const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  return {.places = {found, freeaddrinfo}, .error = error};
}

/// A name server cannot be given a deadline, so a thread is left to wait for it.
Resolved resolve(const Address& address, Clock::time_point deadline) {
  if (Resolved numeric = look_up_host(address.host, address.port, AI_NUMERICHOST); numeric.places)
    return numeric;
  const auto task = std::make_shared<std::packaged_task<Resolved()>>(
      [host = address.host, port = address.port] { return look_up_host(host, port, 0); });
  std::future<Resolved> answer = task->get_future();
  start_background_thread("jitkeep-resolve", [task] { (*task)(); }).detach();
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

Connection::Connection(const Address& address, Duration timeout)
    : timeout_(timeout), deadline_(Clock::now() + timeout) {
  connect(address);
  log_in(address);
}

std::vector<Reply> Connection::exchange(std::span<const Command> commands) {
  deadline_ = Clock::now() + timeout_;
  return send_and_receive(commands);
}

void Connection::connect(const Address& address) {
  const Resolved resolved = resolve(address, deadline_);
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

void Connection::log_in(const Address& address) {
  std::vector<Command> handshake;
  if (!address.user.empty()) {
    handshake.push_back({"AUTH", address.user, address.password});
  } else if (!address.password.empty()) {
    handshake.push_back({"AUTH", address.password});
  }
  if (address.database != 0) handshake.push_back({"SELECT", std::to_string(address.database)});

  const std::vector<Reply> replies = send_and_receive(handshake);
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (replies[i].kind != Reply::Kind::error) continue;
    // Its message may repeat the password.
    if (handshake[i][0] == "AUTH")
      fail(ErrorCode::bad_config, "it refused the user or the password");
    fail(ErrorCode::bad_config, "it refused database {}, or wants a password", address.database);
  }
}

std::vector<Reply> Connection::send_and_receive(std::span<const Command> commands) {
  for (const Command& command : commands) {
    const Bytes bytes = to_wire(command);
    const int more = &command != &commands.back() ? MSG_MORE : 0;
    for (ByteView rest = bytes; !rest.empty();) {
      wait_for(POLLOUT);
      rest.remove_prefix(
          count_transferred(send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL | more)));
    }
  }

  ReplyReader reader;
  std::vector<Reply> replies;
  for (Bytes block((64_KiB).value, '\0'); replies.size() < commands.size();) {
    if (std::optional<Reply> reply = reader.next()) {
      replies.push_back(std::move(*reply));
      continue;
    }
    wait_for(POLLIN);
    const ssize_t count = recv(socket_.get(), block.data(), block.size(), 0);
    if (count == 0) fail(ErrorCode::system, "it closed the connection");
    reader.feed({block.data(), count_transferred(count)});
  }
  return replies;
}

void Connection::wait_for(short event) const {
  if (!poll_for(socket_, event, deadline_ - Clock::now())) {
    fail(ErrorCode::timeout, "it gave no answer in {} (JITKEEP_REMOTE_TIMEOUT)",
         format_duration(timeout_));
  }
}

std::size_t Connection::count_transferred(ssize_t count) {
  if (count < 0 && errno != EAGAIN) fail_errno("talk", "to it");
  count = std::max<ssize_t>(count, 0);
  deadline_ += kAllowedForByte * count;
  return count;
}

}  // namespace jitkeep::remote
