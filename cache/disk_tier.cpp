#include "cache/disk_tier.h"

#include <utility>

#include "cache/store/directory.h"
#include "support/fail.h"
#include "support/machine.h"
#include "support/units.h"

namespace jitkeep {
namespace {

constexpr std::size_t kIdleConnections = 4;

Artifact open_artifact(ByteView sealed, const EntryId& expected) {
  auto artifact = unseal_record<Artifact>(sealed);
  if (artifact.id != expected) fail(ErrorCode::corrupt_data, "it holds another entry's artifact");
  return artifact;
}

}  // namespace

DiskTier::DiskTier(Options options, Log log, std::function<store::Counters()> report)
    : options_(std::move(options)), log_(log), report_(std::move(report)) {}

std::variant<Artifact, DiskTier::Lease> DiskTier::fetch(const EntryId& id, bool discard) {
  Lease lease;
  store::Fetch request{.id = id, .compile_jobs = options_.compile_jobs, .discard = discard};
  const Stopwatch waited;
  while (const auto reply = ask(lease.connection_, request)) {
    request.discard = false;
    if (std::holds_alternative<store::Fetch::Leased>(*reply)) return lease;
    if (const auto* sealed = std::get_if<Bytes>(&*reply)) {
      try {
        Artifact artifact = open_artifact(*sealed, id);
        give_back(lease.connection_);
        return artifact;
      } catch (const Error& error) {
        if (!discard) return replace_damaged(id, error.what());
        break;
      }
    }
    if (waited.elapsed() >= options_.lease_patience) {
      note_fault(Fault::lease_timeout,
                 fmt::format("waited {} for other processes' compiles; compiling here instead",
                             format_duration(waited.elapsed())));
      break;
    }
  }
  return Lease();
}

std::variant<Artifact, DiskTier::Lease> DiskTier::replace_damaged(const EntryId& id,
                                                                  std::string_view reason) {
  note_fault(Fault::damaged, fmt::format("entry {} of the disk cache is damaged ({}); replacing it",
                                         to_short_hex(id.request), reason));
  return fetch(id, /*discard=*/true);
}

void DiskTier::put(Lease lease, const ReadableKey& key, const Artifact& artifact, std::string ir) {
  const store::Put request{
      .label = {.key = key, .compile_time = artifact.compile_time, .created = unix_time()},
      .artifact = seal_record(artifact),
      .ir = std::move(ir)};
  if (ask(lease.connection_, request).value_or(false)) ++writes_;
  give_back(lease.connection_);
}

std::vector<ReadableKey> DiskTier::related(const Digest& request, const std::string& function) {
  std::optional<store::Connection> connection;
  auto keys = ask(connection, store::Related{.request = request, .function = function});
  give_back(connection);
  return std::move(keys).value_or(std::vector<ReadableKey>());
}

DiskTier::Totals DiskTier::totals() const {
  const pid_t store = store_pid_;
  return {.writes = writes_,
          .faults = faults_,
          .store_resident = store != 0 ? resident_bytes(store) : ByteCount{}};
}

// Everything is tried twice: a store that died is replaced, and one that failed reopens its files.
template <class Message>
std::optional<typename Message::Reply> DiskTier::ask(std::optional<store::Connection>& connection,
                                                     const Message& message) {
  for (const bool last_try : {false, true}) {
    if (!connection && Clock::now() < paused_until_.load()) break;
    try {
      if (!connection) connection = take_connection();
      return connection->ask(message);
    } catch (const Error& error) {
      if (connection && dynamic_cast<const store::Refusal*>(&error) != nullptr) {
        note_fault(Fault::refused, fmt::format("the disk cache in {} failed: {}",
                                               options_.directory.string(), error.what()));
        continue;
      }
      const bool store_died = connection && error.code() == ErrorCode::system;
      connection.reset();
      if (const std::scoped_lock lock(mutex_); store_died && !last_try) {
        idle_.clear();
        continue;
      }
      paused_until_ = Clock::now() + options_.retry_pause;
      note_fault(Fault::unusable,
                 fmt::format("the disk cache is unusable, so kernels are kept in memory only: {}",
                             error.what()));
    }
  }
  return std::nullopt;
}

store::Connection DiskTier::take_connection() {
  const std::scoped_lock lock(mutex_);
  if (!idle_.empty()) {
    store::Connection connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }
  if (options_.directory.empty()) {
    fail(ErrorCode::bad_config, "there is no home directory; set JITKEEP_DIR");
  }
  const store::Location location{.store = store::store_path(options_.directory),
                                 .helpers = options_.helpers};
  store::Connection connection = store::Connection::open(location);
  // Once only: the limit that was set last wins, not the process that reconnected last.
  if (options_.limit && !limit_sent_) connection.ask(store::SetLimit{*options_.limit});
  limit_sent_ = true;
  if (!registration_ || !registration_->alive()) {
    registration_ =
        std::make_unique<store::Registration>(store::Connection::open(location), report_);
  }
  store_pid_ = connection.store_pid();
  return connection;
}

void DiskTier::give_back(std::optional<store::Connection>& connection) {
  const std::scoped_lock lock(mutex_);
  if (connection && idle_.size() < kIdleConnections) idle_.push_back(std::move(*connection));
  connection.reset();
}

void DiskTier::note_fault(Fault kind, std::string_view message) {
  ++faults_;
  const unsigned bit = 1U << static_cast<unsigned>(kind);
  if ((warned_.fetch_or(bit) & bit) == 0) log_.warn(message);
}

}  // namespace jitkeep
