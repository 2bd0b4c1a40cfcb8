#include "cache/server/server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <list>
#include <thread>
#include <utility>

#include "cache/server/session.h"
#include "support/fail.h"
#include "support/thread.h"

namespace jitkeep::store {
namespace {

using std::chrono::milliseconds;

constexpr Duration kLockPatience = std::chrono::seconds(5);
constexpr milliseconds kTick{250};

class Client {
 public:
  Client(Services& services, UniqueFd socket)
      : channel_(std::move(socket)), thread_(start_background_thread("client", [this, &services] {
          serve_client(services, channel_);
          gone_ = true;
        })) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() {
    channel_.hang_up();
    thread_.join();
  }

  bool gone() const { return gone_; }

 private:
  Channel channel_;
  std::atomic<bool> gone_ = false;
  std::thread thread_;
};

UniqueFd listen_in(const Directory& directory) {
  UniqueFd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address = directory.socket_address();
  unlink(kSocketFile);
  if (!listener ||
      bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    fail_errno("create the store's socket");
  }
  return listener;
}

UniqueFd accept_within(const UniqueFd& listener, milliseconds patience) {
  pollfd watched{.fd = listener.get(), .events = POLLIN, .revents = 0};
  if (poll(&watched, 1, static_cast<int>(patience.count())) <= 0) return {};
  UniqueFd socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket) std::this_thread::sleep_for(patience);  // Out of descriptors: do not spin.
  return socket;
}

/// For chores whose failure concerns no client, and that the next round tries again.
void attempt(auto chore) {
  try {
    chore();
  } catch (const Error&) {
    return;
  }
}

}  // namespace

Server::Server(UniqueFd lock, UniqueFd listener)
    : lock_(std::move(lock)), listener_(std::move(listener)) {}

std::optional<Server> Server::claim(const Directory& directory) {
  directory.enter();
  UniqueFd lock(open(kLockFile, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock) fail_errno("create the store's lock file");

  // The lock's holder is either about to listen or about to exit.
  const Stopwatch waited;
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail_errno("lock the store");
    if (directory.connect()) return std::nullopt;
    if (waited.elapsed() > kLockPatience) {
      fail(ErrorCode::timeout, "another process holds the store's lock and does not answer");
    }
    std::this_thread::sleep_for(milliseconds(2));
  }
  return Server(std::move(lock), listen_in(directory));
}

void Server::run(Duration idle_exit) {
  Services services(".");
  std::list<Client> clients;
  Stopwatch idle;
  while (idle.elapsed() < idle_exit && access(kSocketFile, F_OK) == 0) {
    if (UniqueFd socket = accept_within(listener_, kTick)) {
      attempt([&] { clients.emplace_back(services, std::move(socket)); });
    }
    if (!clients.empty()) idle = {};
    clients.remove_if([](const Client& client) { return client.gone(); });
    services.processes.ask_for_reports();
    services.runs.save_if_due();
    attempt([&] { services.shelf.save_hits_if_quiet(); });
  }
  if (access(kSocketFile, F_OK) == 0) services.runs.save();
  unlink(kSocketFile);
  listener_ = {};
}

}  // namespace jitkeep::store
