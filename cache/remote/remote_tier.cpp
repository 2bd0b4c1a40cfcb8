#include "cache/remote/remote_tier.h"

#include <random>
#include <thread>
#include <utility>

#include "cache/settings/settings.h"
#include "support/fail.h"
#include "support/text/text.h"
#include "support/text/units.h"
#include "support/threads/interruption.h"

namespace jitkeep {
namespace {

using remote::Command;
using remote::Reply;
using std::chrono::milliseconds;

constexpr const char* kLastVariant = "63";

/// Ends a lease's value if the holder is subscribed to its channel for as long as it lives.
constexpr const char* kSubscribed = ":subscribed";

Bytes server_key(std::string_view kind, const EntryId& id) {
  return fmt::format("jitkeep:1:{}:{}:{}", kind, to_hex(id.request), to_hex(id.variant));
}

Bytes variants_key(const Digest& request) { return "jitkeep:1:variants:" + to_hex(request); }

Bytes channel_of(ByteView holder) { return fmt::format("jitkeep:1:holder:{}", holder); }

Bytes in_milliseconds(Duration time) {
  return std::to_string(std::chrono::ceil<milliseconds>(time).count());
}

Bytes random_holder() {
  std::random_device random;
  return fmt::format("{:x}-{:x}-{:x}", random(), random(), random());
}

}  // namespace

RemoteTier::RemoteTier(Options options, Log log)
    : Tier(Origin::remote, /*is_writable=*/!options.read_only),
      options_(std::move(options)),
      log_(log),
      signer_(options_.secret),
      holder_(random_holder()),
      faults_(log),
      client_(options_.client, faults_) {}

std::unique_ptr<Tier> RemoteTier::make(const TierContext& context) {
  const Settings& settings = context.settings;
  if (!settings.remote()) return nullptr;
  const Options options{.client = *settings.remote(),
                        .secret = settings.remote_secret(),
                        .read_only = settings.remote_read_only(),
                        .time_to_live = settings.remote_ttl(),
                        .lease_timeout = settings.compile_timeout()};
  return std::make_unique<RemoteTier>(options, settings.log());
}

std::optional<Tier::Found> RemoteTier::get(const EntryId& id) {
  const Bytes key = server_key("entry", id);
  const std::optional<Reply> reply = read({"GET", key});
  if (!reply || reply->kind != Reply::Kind::text) return std::nullopt;
  try {
    auto entry = unseal_record<Entry>(signer_.check(key, reply->text));
    if (entry.artifact.id != id || entry.label.key.id != id)
      fail(ErrorCode::corrupt_data, "it is another entry");
    return Found{std::move(entry.artifact), std::move(entry.label), std::move(entry.ir)};
  } catch (const Error& error) {
    discard(id, error.what());
    return std::nullopt;
  }
}

void RemoteTier::discard(const EntryId& id, std::string_view reason) {
  faults_.note(Fault::damaged,
               fmt::format("entry {} of the remote cache {} was not loaded ({})",
                           to_short_hex(id.request), client_.address().shown(), reason));
}

std::vector<ReadableKey> RemoteTier::variants(const Digest& request) {
  const Bytes key = variants_key(request);
  const Reply labels = read({"LRANGE", key, "0", kLastVariant}).value_or(Reply());
  std::vector<ReadableKey> keys;
  for (const Reply& value : labels.items) {
    try {
      auto label = unseal_record<Label>(signer_.check(key, value.text));
      if (std::ranges::count(keys, label.key.id, &ReadableKey::id) == 0)
        keys.push_back(std::move(label.key));
    } catch (const Error& error) {
      discard({.request = request, .variant = {}}, error.what());
    }
  }
  return keys;
}

void RemoteTier::add_totals(Stats& stats) const {
  stats.remote_writes += writes_;
  stats.remote_faults += faults_.count();
}

Tier::Claim RemoteTier::claim(const EntryId& id, bool /*needs_slot*/) {
  const Clock::time_point deadline = Clock::now() + options_.lease_timeout;
  Claim claim;
  while (!claim.lease && !claim.found) {
    claim.lease = try_to_lease(id, deadline);
    claim.found = get(id);
  }
  return claim;
}

std::unique_ptr<Tier::Lease> RemoteTier::try_to_lease(const EntryId& id,
                                                      Clock::time_point deadline) {
  const bool may_hold = !options_.read_only && start_renewals();
  const bool is_subscribed = may_hold && client_.subscribe(channel_of(holder_));
  if (may_hold) {
    const auto replies =
        client_.ask({{"SET", server_key("lease", id), holder_ + (is_subscribed ? kSubscribed : ""),
                      "NX", "PX", in_milliseconds(options_.lease_term)}});
    if (!replies || replies->front().kind == Reply::Kind::error) return std::make_unique<Lease>();
    if (replies->front().kind == Reply::Kind::text) {
      const MutexLock lock(mutex_);
      leased_.insert(id);
      return std::make_unique<FleetLease>(*this, id);
    }
  }
  if (!is_leased(id)) return std::make_unique<Lease>();

  log_.info(fmt::format("entry {} waits for another host's compile", to_short_hex(id.request)));
  const Stopwatch waited;
  do {
    if (Clock::now() >= deadline) {
      faults_.note(
          Fault::lease_timeout,
          "another host's compile outlasted JITKEEP_COMPILE_TIMEOUT; compiling here instead");
      return std::make_unique<Lease>();
    }
    throw_if_interrupted();
    std::this_thread::sleep_for(
        std::clamp<Duration>(waited.elapsed() / 4, milliseconds(2), milliseconds(250)));
    if (is_subscribed) end_lease_if_abandoned(id);
  } while (is_leased(id));
  return nullptr;
}

bool RemoteTier::start_renewals() {
  const Duration period = options_.lease_term / 4;
  const MutexLock lock(mutex_);
  try {
    if (!is_renewing_) {
      renewals_.repeat(period, [this, period] {
        renew_leases();
        return period;
      });
    }
    is_renewing_ = true;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): with no thread it takes no lease.
  }
  return is_renewing_;
}

bool RemoteTier::put(const Label& label, const Rope& payload, const std::string& ir,
                     std::unique_ptr<Lease> /*lease*/) {
  if (ByteCount{payload.size() + ir.size() + encode(label).size()} > kLargestEntry) {
    faults_.note(Fault::unstorable,
                 fmt::format("an entry of {} is not shared with the fleet, as it is above {}",
                             label.key.function, format_size(kLargestEntry)));
    return false;
  }
  const Entry entry{label, {label.key.id, label.compile_time, payload.substr()}, ir};
  const Bytes key = server_key("entry", entry.artifact.id);
  const auto replies = client_.ask({{"SET", key, signer_.sign(key, seal_record(entry)), "PX",
                                     in_milliseconds(options_.time_to_live)}});
  if (!replies || replies->front().kind != Reply::Kind::text) return false;
  ++writes_;
  const Bytes list = variants_key(entry.artifact.id.request);
  client_.ask({{"LPUSH", list, signer_.sign(list, seal_record(entry.label))},
               refresh(list),
               {"LTRIM", list, "0", kLastVariant}});
  return true;
}

Command RemoteTier::refresh(const Bytes& key) const {
  return {"PEXPIRE", key, in_milliseconds(options_.time_to_live)};
}

std::optional<Reply> RemoteTier::read(Command command) {
  std::vector<Command> commands{std::move(command)};
  if (!options_.read_only) commands.push_back(refresh(commands[0][1]));
  auto replies = client_.ask(commands);
  return replies ? std::optional(std::move(replies->front())) : std::nullopt;
}

// A key that would outlast every term is nobody's lease.
bool RemoteTier::is_leased(const EntryId& id) {
  const auto replies = client_.ask({{"PTTL", server_key("lease", id)}});
  if (!replies || replies->front().kind != Reply::Kind::number) return false;
  const std::int64_t left = replies->front().number;
  return left >= 0 && left <= milliseconds(std::chrono::minutes(1)).count();
}

// The server drops a subscription as soon as its process ends, however it ends.
void RemoteTier::end_lease_if_abandoned(const EntryId& id) {
  const auto lease = client_.ask({{"GET", server_key("lease", id)}});
  if (!lease || !lease->front().text.ends_with(kSubscribed)) return;
  const ByteView holder = split(lease->front().text, ':').front();
  const Bytes channel = channel_of(holder);
  const auto subscribers = client_.ask({{"PUBSUB", "NUMSUB", channel}});
  if (subscribers && subscribers->front().items.size() == 2 &&
      subscribers->front().items[1].number == 0)
    if_lease_is_held_by(holder, id, {"DEL", server_key("lease", id)});
}

// In two steps, as many servers forbid scripts. If the lease changes hands between them, an entry
// may be compiled twice.
void RemoteTier::if_lease_is_held_by(ByteView holder, const EntryId& id, const Command& command) {
  const auto replies = client_.ask({{"GET", server_key("lease", id)}});
  if (replies && split(replies->front().text, ':').front() == holder) client_.ask({command});
}

void RemoteTier::renew_leases() {
  MutexLock lock(mutex_);
  const std::multiset<EntryId> ids = leased_;
  lock.unlock();
  // A server that has cut the connection would otherwise call this process dead.
  if (!ids.empty()) client_.subscribe(channel_of(holder_));
  for (const EntryId& id : ids) {
    if_lease_is_held_by(holder_, id,
                        {"PEXPIRE", server_key("lease", id), in_milliseconds(options_.lease_term)});
  }
}

void RemoteTier::end_lease(const EntryId& id) noexcept {
  try {
    MutexLock lock(mutex_);
    leased_.erase(leased_.find(id));
    lock.unlock();
    if_lease_is_held_by(holder_, id, {"DEL", server_key("lease", id)});
  } catch (const std::exception&) {
    return;  // It runs out.
  }
}

}  // namespace jitkeep
