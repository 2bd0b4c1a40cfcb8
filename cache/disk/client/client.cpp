#include "cache/disk/client/client.h"

#include "support/fail.h"
#include "support/system/machine.h"

namespace jitkeep::store {

Client::Client(const Options& options, Log log)
    : options_{absolute_path(options.directory), absolute_path(options.helpers), options.limit,
               options.trust, options.retry_pause},
      is_enabled_(options_.limit != ByteCount{}),
      own_limit_(options_.limit.value_or(ByteCount{})),
      pool_([log] { return std::make_unique<Pool>(log); }) {}

void Client::set_limit(ByteCount limit) {
  if (limit > ByteCount{}) own_limit_ = limit;
  is_enabled_ = limit > ByteCount{};
}

void Client::open_connection() {
  Pool& pool = pool_.get();
  const MutexLock lock(pool.mutex);
  if (pool.idle.empty() && Clock::now() >= pool.paused_until) pool.idle.push_back(connect(pool));
}

bool Client::put(Connection& store, const Label& label, const Rope& sealed_artifact,
                 const std::string& ir) const {
  if (const ByteCount limit = own_limit_; limit > ByteCount{}) store.ask(LimitWrites{limit});
  return store.put(label, sealed_artifact, ir);
}

// Everything is tried again: a store that died is replaced, and one that failed reopens its files.
void Client::call(std::optional<Connection>& connection,
                  const std::function<void(Connection&)>& exchange) {
  constexpr int kMostDeaths = 4;  // Deleting a folder can end one store after another.
  Pool& pool = pool_.get();
  for (int refusals = 0, deaths = 0; refusals < 2;) {
    if (!connection) connection = take_connection(/*fresh=*/deaths > 0);
    if (!connection) return;
    try {
      exchange(*connection);
      return;
    } catch (const Refusal& refusal) {
      pool.faults.note(Fault::refused, fmt::format("the disk cache in {} failed: {}",
                                                   options_.directory.string(), refusal.what()));
      ++refusals;
    } catch (const Error& error) {
      connection.reset();
      if (error.code() == ErrorCode::system && ++deaths < kMostDeaths) continue;
      const MutexLock lock(pool.mutex);
      give_up(pool, error);
      return;
    }
  }
}

void Client::give_back(std::optional<Connection>& connection) {
  Pool& pool = pool_.get();
  const MutexLock lock(pool.mutex);
  if (connection && pool.idle.size() < kIdleConnections)
    pool.idle.push_back(std::move(*connection));
  connection.reset();
}

void Client::add_totals(Stats& stats) const {
  const Pool* const pool = pool_.existing();
  if (pool == nullptr) return;
  stats.disk_faults += pool->faults.count();
  if (const pid_t store = pool->store_pid; store != 0)
    stats.store_bytes = resident_bytes(store).value;
}

// Under one lock, so that the threads behind one that waited in vain do not each wait again.
std::optional<Connection> Client::take_connection(bool fresh) {
  Pool& pool = pool_.get();
  const MutexLock lock(pool.mutex);
  if (Clock::now() < pool.paused_until) return std::nullopt;
  if (fresh) pool.idle.clear();
  if (!pool.idle.empty()) {
    Connection connection = std::move(pool.idle.back());
    pool.idle.pop_back();
    return connection;
  }
  try {
    return connect(pool);
  } catch (const Error& error) {
    give_up(pool, error);
    return std::nullopt;
  }
}

Connection Client::connect(Pool& pool) {
  if (options_.directory.empty())
    fail(ErrorCode::bad_config, "there is no home directory; set JITKEEP_DIR");
  const Location location{.store = store_path(options_.directory),
                          .helpers = options_.helpers,
                          .trust = options_.trust};
  Connection connection = Connection::open(location);
  // Ours is made last, as a crowded store hangs up on those that stay quiet.
  if (on_connect_ && on_connect_(connection)) connection = Connection::open(location);
  pool.store_pid = connection.store_pid();
  return connection;
}

void Client::give_up(Pool& pool, const Error& error) const {
  pool.idle.clear();
  pool.paused_until = Clock::now() + options_.retry_pause;
  pool.faults.note(Fault::unusable,
                   fmt::format("the disk cache is unusable, so kernels are kept in memory only: {}",
                               error.what()));
}

}  // namespace jitkeep::store
