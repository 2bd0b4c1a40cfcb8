#include "runtime/supply/supplier.h"

#include <utility>

#include "support/fail.h"

namespace jitkeep {

Supplier::Supplier(const Settings& settings, MemoryTier& memory,
                   std::function<store::Counters()> report)
    : settings_(settings),
      log_(settings.log_level()),
      memory_(memory),
      history_(memory),
      disk_([this, report = std::move(report)] {
        const DiskTier::Options options{.directory = settings_.directory(),
                                        .helpers = settings_.helper_directory(),
                                        .limit = settings_.explicit_disk_limit(),
                                        .compile_jobs = settings_.compile_jobs(),
                                        .lease_patience = settings_.compile_timeout()};
        return std::make_unique<DiskTier>(options, log_, report);
      }) {}

Supplier::Supplied Supplier::supply(Recipe& recipe) {
  try {
    auto [supplied, joined] = flights_.run(recipe.flight(), [&] { return lead_flight(recipe); });
    if (joined) {
      ++joined_flights_;
      supplied.origin = Origin::memory;
    }
    return supplied;
  } catch (const Error& error) {
    if (recipe.maker() == DiskTier::Maker::builder) throw;  // It is the user's own.
    fail(error.code(), "{}: cannot build its kernel: {}", recipe.title(), error.what());
  }
}

Supplier::Supplied Supplier::lead_flight(Recipe& recipe) {
  // Looking inside the flight closes the gap between one thread's miss and another's insert.
  for (const Digest& key : recipe.memory_keys()) {
    if (auto resident = memory_.find(key)) return {{std::move(resident), key}};
  }

  const bool uses_disk = recipe.is_for_disk() && settings_.disk_limit() > ByteCount{};
  DiskTier* const disk = uses_disk ? &disk_.get() : nullptr;
  auto found = uses_disk ? load_from_disk(recipe, *disk) : DiskTier::Lease();
  if (auto* const lease = std::get_if<DiskTier::Lease>(&found)) {
    found = build(recipe, disk, std::move(*lease));
  }
  Supplied supplied = std::get<Supplied>(std::move(found));
  memory_.insert(supplied.key, supplied.object, supplied.compile_time);
  return supplied;
}

std::variant<Supplier::Supplied, DiskTier::Lease> Supplier::load_from_disk(Recipe& recipe,
                                                                           DiskTier& disk) {
  if (auto other = load_other_entry(recipe, disk)) return std::move(*other);
  const Stopwatch loading;
  auto fetched = disk.fetch(recipe.id(), recipe.maker());
  if (auto* const lease = std::get_if<DiskTier::Lease>(&fetched)) {
    // The lease's last holder may have stored it under an ID that only compiling revealed.
    if (auto other = load_other_entry(recipe, disk)) return std::move(*other);
    return std::move(*lease);
  }
  try {
    return load(recipe, std::get<Artifact>(fetched), loading);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::corrupt_data) throw;
    return disk.replace_damaged(recipe.id(), error.what(), recipe.maker());
  }
}

std::optional<Supplier::Supplied> Supplier::load_other_entry(Recipe& recipe, DiskTier& disk) {
  for (const EntryId& id : recipe.other_entries(disk)) {
    const Stopwatch loading;
    try {
      if (const auto artifact = disk.get(id)) return load(recipe, *artifact, loading);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::corrupt_data) throw;
      disk.note_damage(id, error.what());
    }
  }
  return std::nullopt;
}

Supplier::Supplied Supplier::load(Recipe& recipe, const Artifact& artifact,
                                  const Stopwatch& loading) {
  Supplied supplied{recipe.load(artifact), Origin::disk, artifact.compile_time};
  ++disk_hits_;
  load_time_.add(loading.elapsed());
  if (log_.enabled(LogLevel::info)) {
    history_.record(recipe.key());
    log_.info(fmt::format("{} was not in memory; loaded from disk", recipe.title()));
  }
  return supplied;
}

Supplier::Supplied Supplier::build(Recipe& recipe, DiskTier* disk, DiskTier::Lease lease) {
  const bool explains = log_.enabled(LogLevel::info);
  if (explains) {
    log_.info(fmt::format("{} {}: {}",
                          recipe.maker() == DiskTier::Maker::builder ? "building" : "compiling",
                          recipe.title(), explain(recipe.key(), disk)));
  }

  Recipe::Built built;
  try {
    built = recipe.build();
  } catch (...) {
    ++failed_compiles_;
    throw;
  }
  ++compiles_;
  compile_time_.add(built.compile_time);
  load_time_.add(built.load_time);

  if (explains) history_.record(recipe.key());
  if (auto stored = disk != nullptr ? recipe.take_stored_form(*disk) : std::nullopt) {
    const ReadableKey key = recipe.key();
    disk->put(
        std::move(lease), key,
        {.id = key.id, .compile_time = built.compile_time, .payload = std::move(stored->payload)},
        std::move(stored->ir));
  }
  return {std::move(built.loaded), Origin::compiled, built.compile_time};
}

std::string Supplier::explain(const ReadableKey& key, DiskTier* disk) {
  std::vector<ReadableKey> earlier = history_.related(key);
  if (disk != nullptr) {
    std::ranges::move(disk->related(key.id.request, key.function), std::back_inserter(earlier));
  }
  return explain_miss(key, earlier);
}

void Supplier::add_totals(Stats& stats) const {
  stats.memory_hits += joined_flights_;
  stats.compiles = compiles_;
  stats.failed_compiles = failed_compiles_;
  stats.disk_hits = disk_hits_;
  stats.compile_time = compile_time_.total();
  stats.load_time = load_time_.total();
  if (const DiskTier* const disk = disk_.existing()) {
    const DiskTier::Totals totals = disk->totals();
    stats.disk_writes = totals.writes;
    stats.disk_faults = totals.faults;
    stats.store_bytes = totals.store_resident.value;
  }
}

}  // namespace jitkeep
