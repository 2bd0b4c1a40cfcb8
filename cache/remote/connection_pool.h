#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>

#include "cache/remote/connection.h"
#include "support/threads/mutex.h"

namespace jitkeep::remote {

/// Keeps a few connections to each node. Thread-safe.
class ConnectionPool {
 public:
  explicit ConnectionPool(ConnectionOptions options) : options_(std::move(options)) {}

  const Address& address() const { return options_.address; }
  /// Known from the first connection on.
  bool is_to_cluster() const { return is_to_cluster_; }

  std::vector<Reply> exchange(const Node& node, std::span<const Command> commands);
  /// On a connection that the caller keeps. It is made if it is null, or has been closed.
  std::vector<Reply> exchange(const Node& node, std::span<const Command> commands,
                              std::unique_ptr<Connection>& connection);

  std::unique_ptr<Connection> connect(const Node& node);
  void close_idle();

 private:
  std::shared_ptr<const TlsContext> tls_context();

  const ConnectionOptions options_;
  std::atomic<bool> is_to_cluster_ = false;
  PlainMutex mutex_;
  std::shared_ptr<const TlsContext> tls_ GUARDED_BY(mutex_);
  std::array<std::filesystem::file_time_type, 3> tls_file_times_ GUARDED_BY(mutex_);
  std::multimap<Node, std::unique_ptr<Connection>> idle_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep::remote
