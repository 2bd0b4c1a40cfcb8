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
  auto connection = std::make_unique<Connection>(address(), node, tls_context(), options_.timeout);
  is_to_cluster_ = connection->is_to_cluster();
  return connection;
}

void ConnectionPool::close_idle() {
  const MutexLock lock(mutex_);
  idle_.clear();
}

// Not before it is needed, as reading the system's certificates takes tens of milliseconds.
const TlsContext* ConnectionPool::tls_context() {
  if (!address().uses_tls) return nullptr;
  const MutexLock lock(mutex_);
  if (!tls_) tls_.emplace(options_.tls);
  return &*tls_;
}

}  // namespace jitkeep::remote
