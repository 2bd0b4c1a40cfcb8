#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "cache/remote/connection.h"
#include "fixture.h"

namespace jitkeep::test {

/// A real redis-server on a free port of the loopback interface.
class RedisServer {
 public:
  static bool is_installed() { return run({"redis-server", "--version"}).status == 0; }

  explicit RedisServer(std::vector<std::string> options = {}) : options_(std::move(options)) {
    // Another test may take the port first.
    do {
      port_ = free_port();
    } while (!start() && ++attempts_ < 5);
  }

  bool start() {
    std::vector<std::string> command{"redis-server",        "--bind", "127.0.0.1", "--port",
                                     std::to_string(port_), "--save", "",          "--dir",
                                     folder_.path()};
    command.insert(command.end(), options_.begin(), options_.end());
    process_.emplace("/usr/bin/env", command, UniqueFd());
    const auto says = [&](std::string_view words) {
      return process_->output().find(words) != std::string::npos;
    };
    return eventually([&] { return says("Ready to accept") || says("aborting"); }) &&
           !says("aborting");
  }

  void stop() { process_.reset(); }
  pid_t pid() const { return process_->pid(); }

  std::string url(std::string_view credentials = "") const {
    return fmt::format("redis://{}127.0.0.1:{}", credentials, port_);
  }

  remote::Reply ask(const remote::Command& command) const {
    return remote::Connection(remote::Address::parse(url()), std::chrono::minutes(1))
        .exchange({&command, 1})
        .front();
  }

  std::vector<Bytes> keys(const std::string& kind) const {
    std::vector<Bytes> found = ask({"KEYS", "jitkeep:1:" + kind + "*"}).items;
    std::ranges::sort(found);
    return found;
  }

 private:
  static std::uint16_t free_port() {
    const UniqueFd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_in address{
        .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size);
    return ntohs(address.sin_port);
  }

  TemporaryDirectory folder_;
  std::vector<std::string> options_;
  std::uint16_t port_ = 0;
  int attempts_ = 0;
  std::optional<ChildProcess> process_;
};

}  // namespace jitkeep::test
