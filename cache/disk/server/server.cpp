#include "cache/disk/server/server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <list>
#include <thread>
#include <utility>

#include "cache/disk/server/database/descriptor_plan.h"
#include "cache/disk/server/session.h"
#include "support/fail.h"
#include "support/threads/thread.h"

namespace jitkeep::store {
namespace {

using std::chrono::milliseconds;

constexpr Duration kLockTimeout = std::chrono::seconds(5);
constexpr milliseconds kTick{250};

class Client {
 public:
  Client(Services& services, UniqueFd socket)
      : channel_(std::move(socket)), thread_(start_background_thread("client", [this, &services] {
          serve_client(services, channel_, idle_since_);
          gone_ = true;
        })) {}
  ~Client() {
    channel_.hang_up();
    thread_.join();
  }

  bool gone() const { return gone_; }
  Clock::time_point idle_since() const { return idle_since_; }

 private:
  Channel channel_;
  std::atomic<bool> gone_ = false;
  std::atomic<Clock::time_point> idle_since_ = Clock::now();
  std::thread thread_;
};

/// Hangs up on the client that has been idle for longest, which will connect again when it has a
/// request. If all are at work, it waits a little and gives false.
bool drop_idlest(std::list<Client>& clients) {
  constexpr milliseconds kIdle{250};
  const auto idlest = std::ranges::min_element(clients, {}, &Client::idle_since);
  if (idlest->idle_since() > Clock::now() - kIdle) {
    std::this_thread::sleep_for(kIdle / 25);
    return false;
  }
  clients.erase(idlest);
  return true;
}

/// An empty owner, with errno set, if it cannot.
UniqueFd listen_at(const sockaddr_un& address) {
  UniqueFd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const bool listens =
      listener &&
      bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      listen(listener.get(), SOMAXCONN) == 0;
  return listens ? std::move(listener) : UniqueFd();
}

bool is_deleted(const UniqueFd& file) {
  struct stat status{};
  return file && (fstat(file.get(), &status) != 0 || status.st_nlink == 0);
}

}  // namespace

Server::Server(UniqueFd lock, UniqueFd listener, UniqueFd socket_file)
    : lock_(std::move(lock)),
      listener_(std::move(listener)),
      socket_file_(std::move(socket_file)) {}

std::optional<Server> Server::claim(const Directory& directory) {
  directory.enter();
  if (directory.mode() == Mode::read_only) {
    if (UniqueFd listener = listen_at(directory.abstract_address()))
      return Server({}, std::move(listener), {});
    if (errno != EADDRINUSE) fail_errno("create the store's socket");
    return std::nullopt;
  }

  UniqueFd lock(open(kLockFile, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock) fail_errno("create the store's lock file");
  // The lock's holder is either about to listen or about to exit.
  const Stopwatch waited;
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail_errno("lock the store");
    if (directory.connect()) return std::nullopt;
    if (waited.elapsed() > kLockTimeout) {
      fail(ErrorCode::timeout, "another process holds the store's lock and does not answer");
    }
    std::this_thread::sleep_for(milliseconds(2));
  }
  if (is_deleted(lock)) return std::nullopt;

  mkdir(kClaimFolder, 0700);
  unlink(kSocketFile);
  if (UniqueFd listener = listen_at(directory.socket_address())) {
    UniqueFd file(open(kSocketFile, O_PATH | O_CLOEXEC));
    if (!file) return std::nullopt;
    return Server(std::move(lock), std::move(listener), std::move(file));
  }
  // A full filesystem may have no room even for that file.
  UniqueFd listener =
      errno == ENOSPC || errno == EDQUOT ? listen_at(directory.abstract_address()) : UniqueFd();
  if (!listener) fail_errno("create the store's socket");
  return Server(std::move(lock), std::move(listener), {});
}

void Server::run(Duration idle_exit) {
  Services services(".", mode());
  services.owns_folder = [this] { return !is_deleted(lock_); };
  std::list<Client> clients;
  const std::size_t most_clients = DescriptorPlan().connections();
  const auto admit = [&] {
    if (clients.size() >= most_clients && !drop_idlest(clients)) return;
    UniqueFd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) fail_errno("accept a client");
    // Anyone can reach an abstract socket.
    if (socket_file_ || is_own_user(socket)) clients.emplace_back(services, std::move(socket));
  };

  Stopwatch idle;
  while (idle.elapsed() < idle_exit && !services.is_exiting && owns_folder()) {
    try {
      if (poll_for(listener_, POLLIN, kTick)) admit();
    } catch (const Error&) {
      // Out of threads or descriptors. If a ulimit is to blame, this client may have none.
      if (ResourceLimits::ample().exceeds(services.limits)) break;
      std::this_thread::sleep_for(kTick);
    }
    if (!clients.empty()) idle = {};
    clients.remove_if([](const Client& client) { return client.gone(); });
    services.processes.ask_for_reports();
    services.runs.save_if_due();
    services.store.save_hits_if_idle();
  }
  if (mode() == Mode::read_write && owns_folder()) {
    services.runs.save();
    services.store.flush();
    unlink(kSocketFile);
  }
  listener_ = {};
}

bool Server::owns_folder() const {
  if (mode() == Mode::read_only) return eaccess(".", W_OK) != 0;
  return !is_deleted(lock_) && !is_deleted(socket_file_);
}

}  // namespace jitkeep::store
