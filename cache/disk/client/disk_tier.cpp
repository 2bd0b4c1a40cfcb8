#include "cache/disk/client/disk_tier.h"

#include "cache/settings/settings.h"
#include "support/text/units.h"

namespace jitkeep {

DiskTier::DiskTier(store::Client& store, Options options, Log log)
    : Tier(Origin::disk, /*is_writable=*/true),
      store_(store),
      options_(options),
      log_(log),
      jobs_(options.compile_jobs) {}

std::unique_ptr<Tier> DiskTier::make(const TierContext& context) {
  const Settings& settings = context.settings;
  const Options options{.compile_jobs = settings.compile_jobs(),
                        .lease_timeout = settings.compile_timeout()};
  return std::make_unique<DiskTier>(context.store, options, settings.log());
}

std::optional<Tier::Found> DiskTier::get(const EntryId& id) {
  const std::optional<Bytes> sealed = store_.ask(store::Get{id}).value_or(std::nullopt);
  return sealed ? open(id, *sealed) : std::nullopt;
}

bool DiskTier::put(const Label& label, const Rope& payload, const std::string& ir,
                   std::unique_ptr<Lease> lease) {
  if (!lease) lease = std::make_unique<StoreLease>();
  std::optional<store::Connection>& connection = static_cast<StoreLease&>(*lease).connection;
  const Rope sealed = seal_artifact(label.key.id, label.compile_time, payload);
  std::optional<bool> fits;
  store_.call(connection,
              [&](store::Connection& store) { fits = store_.put(store, label, sealed, ir); });
  // An entry that never reached the store has not ended its lease.
  if (fits != false) store_.give_back(connection);
  if (fits == true) ++writes_;
  if (fits == false) {
    const ByteCount size{sealed.size()};
    store_.faults().note(Fault::unstorable,
                         fmt::format("an entry of {} is not kept on disk: it takes {}, which is {}",
                                     label.key.function, format_size(size),
                                     size > Entry::kLargest ? "more than any entry may"
                                                            : "too much for JITKEEP_DISK_LIMIT"));
  }
  return fits == true;
}

void DiskTier::discard(const EntryId& id, std::string_view reason) {
  store_.faults().note(Fault::damaged,
                       fmt::format("entry {} of the disk cache is damaged ({}); replacing it",
                                   to_short_hex(id.request), reason));
  store_.ask(store::Erase{{id}});
}

Tier::Claim DiskTier::claim(const EntryId& id, bool needs_slot) {
  const store::Fetch request{
      .id = id, .compile_jobs = needs_slot ? options_.compile_jobs : store::Fetch::kNoSlot};
  Duration waited{};  // For other processes, not for our own threads.
  for (bool first = true; first || waited < options_.lease_timeout; first = false) {
    auto lease = std::make_unique<StoreLease>();
    if (needs_slot) lease->job = jobs_.wait_unless_interrupted();
    const Stopwatch asking;
    store::Fetch::Reply reply = store::Fetch::Leased();
    store_.call(lease->connection, [&](store::Connection& store) { reply = store.ask(request); });
    if (std::holds_alternative<store::Fetch::Leased>(reply)) return {.lease = std::move(lease)};
    store_.give_back(lease->connection);
    if (const auto* const sealed = std::get_if<Bytes>(&reply)) return {.found = open(id, *sealed)};
    if (first)
      log_.info(
          fmt::format("entry {} waits for other processes' compiles", to_short_hex(id.request)));
    waited += asking.elapsed();
    throw_if_interrupted();
  }
  store_.faults().note(
      Fault::lease_timeout,
      fmt::format("waited {} for other processes' compiles; compiling here instead",
                  format_duration(waited)));
  return {.lease = std::make_unique<StoreLease>()};
}

std::vector<ReadableKey> DiskTier::variants(const Digest& request) {
  auto keys = store_.ask(store::Related{request, ""}).value_or(std::vector<ReadableKey>());
  std::erase_if(keys, [&](const ReadableKey& key) { return key.id.request != request; });
  return keys;
}

std::vector<std::string> DiskTier::values_of_field(const Digest& request, std::string_view field) {
  return store_.ask(store::FieldValues{.request = request, .field = std::string(field)})
      .value_or(std::vector<std::string>());
}

std::vector<ReadableKey> DiskTier::related(const ReadableKey& missed) {
  return store_.ask(store::Related{missed.id.request, missed.function})
      .value_or(std::vector<ReadableKey>());
}

std::optional<Tier::Found> DiskTier::open(const EntryId& id, ByteView sealed) {
  try {
    return Found{open_artifact(sealed, id)};
  } catch (const Error& error) {
    discard(id, error.what());
    return std::nullopt;
  }
}

}  // namespace jitkeep
