#include "runtime/supply/supplier.h"

#include <utility>

#include "support/fail.h"

namespace jitkeep {
namespace {

/// The fetch is modelled, as a timed one may have waited for the store to start or for a lease.
Duration reload_cost(const Artifact& artifact, Duration load_time) {
  constexpr Duration kRoundTrip = std::chrono::microseconds(50);
  constexpr Duration kPerByte = std::chrono::nanoseconds(1);
  return kRoundTrip + kPerByte * static_cast<Duration::rep>(artifact.payload.size()) + load_time;
}

}  // namespace

Supplier::Supplier(const Settings& settings, MemoryTier& memory,
                   std::function<store::Counters()> report)
    : settings_(settings),
      memory_(memory),
      reporter_(settings, memory),
      has_disk_(settings.disk_limit() > ByteCount{}),
      explicit_disk_limit_(settings.explicit_limit("JITKEEP_DISK_LIMIT").value_or(ByteCount{})),
      disk_([this, report = std::move(report)] {
        const ByteCount limit = explicit_disk_limit_;
        const DiskTier::Options options{
            .directory = settings_.directory(),
            .helpers = settings_.helper_directory(),
            .limit = limit > ByteCount{} ? std::optional(limit) : std::nullopt,
            .compile_jobs = settings_.compile_jobs(),
            .lease_patience = settings_.compile_timeout()};
        return std::make_unique<DiskTier>(options, Log(settings_.log_level()), report);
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
    if (error.code() == ErrorCode::compile_forbidden) throw;
    fail(error.code(), "{}: cannot build its kernel: {}", recipe.title(), error.what());
  }
}

Supplier::Supplied Supplier::lead_flight(Recipe& recipe) {
  // Looking inside the flight closes the gap between one thread's miss and another's insert.
  for (const Digest& key : recipe.memory_keys()) {
    if (auto resident = memory_.find(key)) return {{std::move(resident), key}};
  }

  const bool uses_disk = recipe.is_for_disk() && has_disk_;
  DiskTier* const disk = uses_disk ? &disk_.get() : nullptr;
  auto found = uses_disk ? load_from_disk(recipe, *disk) : DiskTier::Lease();
  if (auto* const lease = std::get_if<DiskTier::Lease>(&found)) {
    found = build(recipe, disk, std::move(*lease));
  }
  Supplied supplied = std::get<Supplied>(std::move(found));
  memory_.insert(supplied.key, supplied.object, supplied.miss_cost);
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
  const Duration fetch_time = loading.elapsed();
  Recipe::Loaded loaded = recipe.load(artifact);
  const Duration whole_time = loading.elapsed();
  ++disk_hits_;
  load_time_.add(whole_time);
  const Duration miss_cost = reload_cost(artifact, whole_time - fetch_time);
  reporter_.after_load(recipe, loaded.key, miss_cost);
  return {std::move(loaded), Origin::disk, miss_cost};
}

Supplier::Supplied Supplier::build(Recipe& recipe, DiskTier* disk, DiskTier::Lease lease) {
  reporter_.before_build(recipe, disk);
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

  Duration miss_cost = built.compile_time + built.load_time;
  if (auto stored = disk != nullptr ? recipe.take_stored_form(*disk) : std::nullopt) {
    const ReadableKey key = recipe.key();
    const Artifact artifact{
        .id = key.id, .compile_time = built.compile_time, .payload = std::move(stored->payload)};
    if (disk->put(std::move(lease), key, artifact, std::move(stored->ir))) {
      miss_cost = reload_cost(artifact, built.load_time);
    }
  }
  reporter_.after_build(recipe, built.loaded.key, built.compile_time);
  return {std::move(built.loaded), Origin::compiled, miss_cost};
}

void Supplier::set_disk_limit(ByteCount limit) {
  if (limit > ByteCount{}) {
    explicit_disk_limit_ = limit;
    disk_.get().set_limit(limit);
  }
  has_disk_ = limit > ByteCount{};
}

void Supplier::add_totals(Stats& stats) const {
  stats.memory_hits += joined_flights_;
  stats.compiles = compiles_;
  stats.failed_compiles = failed_compiles_;
  reporter_.add_totals(stats);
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
