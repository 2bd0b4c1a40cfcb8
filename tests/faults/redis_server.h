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
      second_port_ = free_port();
    } while (!start() && ++attempts_ < 5);
  }

  bool start() {
    std::vector<std::string> command{"redis-server", "--bind", "127.0.0.1", "--port", port()};
    command.insert(command.end(), {"--save", "", "--dir", folder_.path()});
    command.insert(command.end(), {"--repl-diskless-sync-delay", "0"});
    command.insert(command.end(), {"--cluster-port", std::to_string(second_port_)});
    command.insert(command.end(), options_.begin(), options_.end());
    if (std::ranges::count(options_, "--tls-cert-file") > 0)
      command.insert(command.end(), {"--tls-port", second_port()});
    process_.emplace("/usr/bin/env", command, UniqueFd());
    const auto logs = [&](std::string_view words) {
      return process_->output().find(words) != std::string::npos;
    };
    return eventually([&] { return logs("Ready to accept") || has_ended(pid()); }) &&
           logs("Ready to accept");
  }

  void stop() { process_.reset(); }
  pid_t pid() const { return process_->pid(); }

  std::string port() const { return std::to_string(port_); }
  /// For TLS, or for a cluster's bus.
  std::string second_port() const { return std::to_string(second_port_); }

  std::string url(std::string_view credentials = "") const {
    return fmt::format("redis://{}127.0.0.1:{}", credentials, port_);
  }

  remote::Reply ask(const remote::Command& command) const {
    const auto address = remote::Address::parse(url());
    return remote::Connection(address, address.seeds[0], nullptr, std::chrono::minutes(1))
        .exchange_one(command);
  }

  bool says(const remote::Command& command, std::string_view words) const {
    return ask(command).text.find(words) != Bytes::npos;
  }

  std::vector<Bytes> keys(const std::string& kind) const {
    std::vector<Bytes> found;
    for (const remote::Reply& key : ask({"KEYS", "jitkeep:1:" + kind + "*"}).items)
      found.push_back(key.text);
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
  std::uint16_t second_port_ = 0;
  int attempts_ = 0;
  std::optional<ChildProcess> process_;
};

}  // namespace jitkeep::test
