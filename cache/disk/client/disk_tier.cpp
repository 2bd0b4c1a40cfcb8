#include "cache/disk/client/disk_tier.h"

#include <unistd.h>

#include <utility>

#include "cache/disk/directory.h"
#include "support/fail.h"
#include "support/files/file.h"
#include "support/system/machine.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

constexpr unsigned kIdleConnections = 4;
/// Deleting a folder can end one store after another.
constexpr int kMostDeaths = 4;

DiskTier::Options with_anchored_paths(DiskTier::Options options) {
  options.directory = anchored(options.directory);
  options.helpers = anchored(options.helpers);
  return options;
}

}  // namespace

DiskTier::DiskTier(Options options, Log log, store::Registration::CommandHandler handle_command)
    : options_(with_anchored_paths(std::move(options))),
      log_(log),
      handle_command_(std::move(handle_command)),
      faults_(log),
      brief_requests_(kIdleConnections),
      jobs_(options_.compile_jobs) {}

std::optional<Artifact> DiskTier::get(const EntryId& id) {
  const std::optional<Bytes> sealed = ask_briefly(store::Get{id}).value_or(std::nullopt);
  try {
    if (sealed) return open_artifact(*sealed, id);
  } catch (const Error& error) {
    note_damage(id, error.what());
  }
  return std::nullopt;
}

std::variant<Artifact, DiskTier::Lease> DiskTier::fetch(const EntryId& id, Maker maker) {
  std::optional<Bytes> sealed = ask_briefly(store::Get{id}).value_or(std::nullopt);
  if (!sealed) {
    auto claimed = claim(id, maker, /*discard=*/false);
    if (auto* const lease = std::get_if<Lease>(&claimed)) return std::move(*lease);
    sealed = std::get<Bytes>(std::move(claimed));
  }
  try {
    return open_artifact(*sealed, id);
  } catch (const Error& error) {
    return replace_damaged(id, error.what(), maker);
  }
}

DiskTier::Lease DiskTier::replace_damaged(const EntryId& id, std::string_view reason, Maker maker) {
  warn_of_damage(id, reason);
  auto claimed = claim(id, maker, /*discard=*/true);
  auto* const lease = std::get_if<Lease>(&claimed);
  return lease != nullptr ? std::move(*lease) : Lease();
}

void DiskTier::note_damage(const EntryId& id, std::string_view reason) {
  warn_of_damage(id, reason);
  erase({id});
}

void DiskTier::erase(std::vector<EntryId> ids) { ask_briefly(store::Erase{std::move(ids)}); }

std::vector<EntryId> DiskTier::entries_where(
    const std::function<bool(const ReadableKey&)>& is_wanted) {
  std::vector<EntryId> ids;
  for (store::List request;;) {
    const auto page = ask_briefly(request);
    if (!page || page->empty()) return ids;
    request.after = page->back().label.key.id;
    for (const EntrySummary& entry : *page) {
      if (is_wanted(entry.label.key)) ids.push_back(entry.label.key.id);
    }
  }
}

void DiskTier::warn_of_damage(const EntryId& id, std::string_view reason) {
  faults_.note(Fault::damaged,
               fmt::format("entry {} of the disk cache is damaged ({}); replacing it",
                           to_short_hex(id.request), reason));
}

/// Gives the lease, or the sealed artifact if another process stores it first.
std::variant<Bytes, DiskTier::Lease> DiskTier::claim(const EntryId& id, Maker maker, bool discard) {
  const bool takes_slot = maker == Maker::compiler;
  store::Fetch request{.id = id,
                       .compile_jobs = takes_slot ? options_.compile_jobs : store::Fetch::kNoSlot,
                       .discard = discard};
  Duration waited{};  // For other processes, not for our own threads.
  for (bool first = true; first || waited < options_.lease_patience; first = false) {
    Lease lease;
    if (takes_slot) lease.job_ = jobs_.wait_unless_interrupted();
    const Stopwatch asking;
    auto reply = ask(lease.connection_, request);
    if (!reply || std::holds_alternative<store::Fetch::Leased>(*reply)) return lease;
    give_back(lease.connection_);
    if (auto* const sealed = std::get_if<Bytes>(&*reply)) return std::move(*sealed);

    if (first)
      log_.info(
          fmt::format("entry {} waits for other processes' compiles", to_short_hex(id.request)));
    waited += asking.elapsed();
    request.discard = false;
    throw_if_interrupted();
  }
  faults_.note(Fault::lease_timeout,
               fmt::format("waited {} for other processes' compiles; compiling here instead",
                           format_duration(waited)));
  return Lease();
}

bool DiskTier::put(Lease lease, const ReadableKey& key, const Artifact& artifact,
                   const std::string& ir) {
  const Label label{.key = key, .compile_time = artifact.compile_time, .created = unix_time()};
  return put(std::move(lease), label, Rope(artifact.payload, nullptr), ir);
}

bool DiskTier::put(Lease lease, const Label& label, const Rope& payload, const std::string& ir) {
  const Rope sealed = seal_artifact(label.key.id, label.compile_time, payload);
  const std::optional<bool> fits = converse(lease.connection_, [&](store::Connection& store) {
    if (const ByteCount limit = limit_; limit > ByteCount{}) store.ask(store::LimitWrites{limit});
    return store.put(label, sealed, ir);
  });
  // An entry that never reached the store has not ended its lease.
  if (fits != false) give_back(lease.connection_);
  if (fits == true) ++writes_;
  if (fits == false) {
    const ByteCount size{sealed.size()};
    faults_.note(Fault::unstorable,
                 fmt::format("an entry of {} is not kept on disk: it takes {}, which is {}",
                             label.key.function, format_size(size),
                             size > Entry::kLargest ? "more than any entry may"
                                                    : "too much for JITKEEP_DISK_LIMIT"));
  }
  return fits == true;
}

std::vector<ReadableKey> DiskTier::related(const Digest& request, const std::string& function) {
  return ask_briefly(store::Related{.request = request, .function = function})
      .value_or(std::vector<ReadableKey>());
}

std::vector<ReadableKey> DiskTier::variants(const Digest& request) {
  std::vector<ReadableKey> keys = related(request, "");
  std::erase_if(keys, [&](const ReadableKey& key) { return key.id.request != request; });
  return keys;
}

std::vector<std::string> DiskTier::values_of_field(const Digest& request, std::string_view field) {
  return ask_briefly(store::FieldValues{.request = request, .field = std::string(field)})
      .value_or(std::vector<std::string>());
}

void DiskTier::register_process() {
  if (has_tried_to_register_.exchange(true)) return;
  const std::scoped_lock lock(mutex_);
  try {
    if (!registration_ && Clock::now() >= paused_until_) idle_.push_back(connect());
  } catch (const Error& error) {
    log_.info(fmt::format("cachectl will not list this process: {}", error.what()));
  }
}

void DiskTier::hand_over_history() { ask_briefly(store::SendCommand{store::Report(), getpid()}); }

DiskTier::Totals DiskTier::totals() const {
  const pid_t store = store_pid_;
  return {.writes = writes_,
          .faults = faults_.count(),
          .store_resident = store != 0 ? resident_bytes(store) : ByteCount{}};
}

template <class Message>
std::optional<typename Message::Reply> DiskTier::ask_briefly(const Message& message) {
  const Semaphore::Permit permit = brief_requests_.wait();
  std::optional<store::Connection> connection;
  auto reply = ask(connection, message);
  give_back(connection);
  return reply;
}

template <class Message>
std::optional<typename Message::Reply> DiskTier::ask(std::optional<store::Connection>& connection,
                                                     const Message& message) {
  return converse(connection, [&](store::Connection& store) { return store.ask(message); });
}

// Everything is tried again: a store that died is replaced, and one that failed reopens its files.
template <class Talk>
auto DiskTier::converse(std::optional<store::Connection>& connection, const Talk& talk)
    -> std::optional<decltype(talk(*connection))> {
  for (int refusals = 0, deaths = 0; refusals < 2;) {
    if (!connection) connection = take_connection(/*fresh=*/deaths > 0);
    if (!connection) break;
    try {
      return talk(*connection);
    } catch (const store::Refusal& refusal) {
      note_refusal(refusal);
      ++refusals;
    } catch (const Error& error) {
      connection.reset();
      if (error.code() == ErrorCode::system && ++deaths < kMostDeaths) continue;
      const std::scoped_lock lock(mutex_);
      give_up(error);
      break;
    }
  }
  return std::nullopt;
}

// Under one lock, so that the threads behind one that waited in vain do not each wait again.
std::optional<store::Connection> DiskTier::take_connection(bool fresh) {
  const std::scoped_lock lock(mutex_);
  if (Clock::now() < paused_until_) return std::nullopt;
  if (fresh) idle_.clear();
  if (!idle_.empty()) {
    store::Connection connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }
  try {
    return connect();
  } catch (const Error& error) {
    give_up(error);
    return std::nullopt;
  }
}

store::Connection DiskTier::connect() {
  if (options_.directory.empty()) {
    fail(ErrorCode::bad_config, "there is no home directory; set JITKEEP_DIR");
  }
  const store::Location location{.store = store::store_path(options_.directory),
                                 .helpers = options_.helpers,
                                 .trust = options_.trust};
  store::Connection connection = store::Connection::open(location);
  // The one for requests is made last, as a crowded store hangs up on those that stay quiet.
  if (!registration_ || !registration_->alive()) {
    try {
      registration_ =
          std::make_unique<store::Registration>(std::move(connection), started_, handle_command_);
    } catch (const Error& error) {
      log_.info(fmt::format("cachectl will not list this process: {}", error.what()));
    }
    connection = store::Connection::open(location);
  }
  store_pid_ = connection.store_pid();
  return connection;
}

void DiskTier::give_up(const Error& error) {
  idle_.clear();
  paused_until_ = Clock::now() + options_.retry_pause;
  faults_.note(Fault::unusable,
               fmt::format("the disk cache is unusable, so kernels are kept in memory only: {}",
                           error.what()));
}

void DiskTier::note_refusal(const store::Refusal& refusal) {
  faults_.note(Fault::refused, fmt::format("the disk cache in {} failed: {}",
                                           options_.directory.string(), refusal.what()));
}

void DiskTier::give_back(std::optional<store::Connection>& connection) {
  const std::scoped_lock lock(mutex_);
  if (connection && idle_.size() < kIdleConnections) idle_.push_back(std::move(*connection));
  connection.reset();
}

}  // namespace jitkeep
