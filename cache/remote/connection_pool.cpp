#include "cache/remote/connection_pool.h"

#include <jitkeep/error.h>

namespace jitkeep::remote {

std::vector<Reply> ConnectionPool::exchange(const Node& node, std::span<const Command> commands) {
  MutexLock lock(mutex_);
  auto idle = idle_.extract(node);
  lock.unlock();
  std::unique_ptr<Connection> connection = idle ? std::move(idle.mapped()) : nullptr;
  std::vector<Reply> replies = exchange(node, commands, connection);
  lock.lock();
  idle_.emplace(node, std::move(connection));
  return replies;
}

// Servers close connections that have been idle, which shows only when one is used.
std::vector<Reply> ConnectionPool::exchange(const Node& node, std::span<const Command> commands,
                                            std::unique_ptr<Connection>& connection) {
  try {
    if (connection) return connection->exchange(commands);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::system) throw;
  }
  connection = connect(node);
  return connection->exchange(commands);
}

std::unique_ptr<Connection> ConnectionPool::connect(const Node& node) {
  auto connection =
      std::make_unique<Connection>(address(), node, tls_context().get(), options_.timeout);
  is_to_cluster_ = connection->is_to_cluster();
  return connection;
}

void ConnectionPool::close_idle() {
  const MutexLock lock(mutex_);
  idle_.clear();
}

// Not before it is needed, as reading the system's certificates takes tens of milliseconds.
// Short-lived certificates are replaced while a program runs.
std::shared_ptr<const TlsContext> ConnectionPool::tls_context() {
  if (!address().uses_tls) return nullptr;
  std::error_code error;
  const auto& [ca, certificate, key] = options_.tls;
  const std::array times{last_write_time(ca, error), last_write_time(certificate, error),
                         last_write_time(key, error)};
  const MutexLock lock(mutex_);
  if (!tls_ || times != tls_file_times_) tls_ = std::make_shared<TlsContext>(options_.tls);
  tls_file_times_ = times;
  return tls_;
}

}  // namespace jitkeep::remote
