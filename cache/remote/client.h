#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cache/faults.h"
#include "cache/remote/connection.h"
#include "support/threads/semaphore.h"

namespace jitkeep::remote {

/// A few connections to the server. One that is slow or gone costs one timeout, and is then left
/// alone for a while. Thread-safe.
class Client {
 public:
  struct Options {
    Address address;
    Duration timeout = std::chrono::seconds(1);
    Duration retry_pause = std::chrono::seconds(30);
  };

  Client(Options options, Faults& faults);

  /// One reply for each, or nothing if the server is unusable. What it refuses is a fault too.
  std::optional<std::vector<Reply>> ask(const std::vector<Command>& commands);

  /// Keeps a connection subscribed, by which others can tell that this process lives. False if it
  /// cannot, which is no fault, as many proxies and users may not.
  bool subscribe(const Bytes& channel);

  const Address& address() const { return options_.address; }

 private:
  std::vector<Reply> exchange(std::unique_ptr<Connection>& connection,
                              const std::vector<Command>& commands) const;
  bool is_paused();
  void check(const Command& command, const Reply& reply);

  const Options options_;
  Faults& faults_;
  Semaphore connections_;
  PlainMutex mutex_;
  Clock::time_point paused_until_ GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Connection>> idle_ GUARDED_BY(mutex_);

  PlainMutex subscriber_mutex_;
  std::unique_ptr<Connection> subscriber_ GUARDED_BY(subscriber_mutex_);
  Clock::time_point next_subscription_ GUARDED_BY(subscriber_mutex_);
};

}  // namespace jitkeep::remote
