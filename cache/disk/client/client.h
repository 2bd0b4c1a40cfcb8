#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include <jitkeep/stats.h>

#include "cache/disk/client/connection.h"
#include "cache/faults.h"
#include "support/process/per_process.h"
#include "support/threads/semaphore.h"

namespace jitkeep::store {

/// A cache's connections to its store. A store that died is replaced, and one that is unusable is
/// left alone for a while. Faults are counted, and never thrown. Thread-safe.
class Client {
 public:
  struct Options {
    std::filesystem::path directory;  ///< Empty when the environment names none.
    std::filesystem::path helpers;
    std::optional<ByteCount> limit;  ///< Unset is the default, or the directory's if more.
    Trust trust = Trust::own_user;
    Duration retry_pause = std::chrono::seconds(30);
  };
  /// Says whether it took the connection for itself.
  using ConnectHook = std::function<bool(Connection&)>;

  Client(const Options& options, Log log);

  /// Zero stops this cache's use of the store.
  void set_limit(ByteCount limit);
  bool is_enabled() const { return is_enabled_; }
  bool is_in_use() { return is_enabled_ && pool_.get().store_pid != 0; }  ///< By this process.

  /// The hook is offered each new connection, one at a time. Set it before any.
  void on_connect(ConnectHook hook) { on_connect_ = std::move(hook); }
  /// Connects if there is no idle connection. A failure is no fault, and is thrown.
  void open_connection();

  /// For a request that the store answers at once. Nothing after a fault.
  template <class Message>
  std::optional<typename Message::Reply> ask(const Message& message) {
    const Semaphore::Permit permit = pool_.get().brief_requests.wait();
    std::optional<Connection> connection;
    std::optional<typename Message::Reply> reply;
    call(connection, [&](Connection& store) { reply.emplace(store.ask(message)); });
    give_back(connection);
    return reply;
  }

  /// Connection::put, under this cache's own limit.
  bool put(Connection& store, const Label& label, const Rope& sealed_artifact,
           const std::string& ir) const;

  /// Runs `exchange` on the connection, which it opens if need be, until that works or it gives up.
  void call(std::optional<Connection>& connection,
            const std::function<void(Connection&)>& exchange);
  void give_back(std::optional<Connection>& connection);

  Faults& faults() { return pool_.get().faults; }
  void add_totals(Stats& stats) const;

 private:
  static constexpr unsigned kIdleConnections = 4;

  struct Pool {
    explicit Pool(Log log) : faults(log) {}

    Faults faults;
    std::atomic<pid_t> store_pid = 0;
    Semaphore brief_requests{kIdleConnections};  ///< However many threads miss at once.
    PlainMutex mutex;
    Clock::time_point paused_until GUARDED_BY(mutex);
    std::vector<Connection> idle GUARDED_BY(mutex);
  };

  std::optional<Connection> take_connection(bool fresh);
  Connection connect(Pool& pool) REQUIRES(pool.mutex);
  void give_up(Pool& pool, const Error& error) const REQUIRES(pool.mutex);

  const Options options_;
  std::atomic<bool> is_enabled_;
  std::atomic<ByteCount> own_limit_;
  ConnectHook on_connect_;
  PerProcess<Pool> pool_;
};

}  // namespace jitkeep::store
