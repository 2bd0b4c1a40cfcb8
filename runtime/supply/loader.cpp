#include "runtime/supply/loader.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"

namespace jitkeep {
namespace {

/// Beside a quicker compile, a report to the store would cost too much.
constexpr Duration kWorthAReport = std::chrono::milliseconds(5);

/// The fetch is modelled, as a timed one may have waited for the store to start or for a lease.
Duration reload_cost(std::size_t bytes, Duration load_time) {
  constexpr Duration kRoundTrip = std::chrono::microseconds(50);
  constexpr Duration kPerByte = std::chrono::nanoseconds(1);
  return kRoundTrip + kPerByte * static_cast<Duration::rep>(bytes) + load_time;
}

}  // namespace

Loader::Loader(const Settings& settings, MemoryTier& memory,
               store::Registration::CommandHandler handle_command)
    : settings_(settings),
      memory_(memory),
      reporter_(settings, memory),
      serialiser_faults_(Log(settings.log_level())),
      tiers_(settings, std::move(handle_command)) {}

Loader::Obtained Loader::supply(Recipe& recipe) {
  try {
    auto [obtained, joined] =
        flights_.get().run(recipe.flight(), [&] { return lead_flight(recipe); });
    if (joined) {
      ++joined_flights_;
      obtained.origin = Origin::memory;
    }
    return obtained;
  } catch (const Error& error) {
    if (recipe.maker() == DiskTier::Maker::builder) throw;  // It is the user's own.
    if (error.code() == ErrorCode::compile_forbidden) throw;
    fail(error.code(), "{}: cannot build its kernel: {}", recipe.title(), error.what());
  }
}

Loader::Obtained Loader::lead_flight(Recipe& recipe) {
  // Looking inside the flight closes the gap between one thread's miss and another's insert.
  for (const Digest& key : recipe.memory_keys()) {
    if (auto resident = memory_.find(key)) return {{std::move(resident), key}};
  }

  if (DiskTier* const disk = recipe.is_storable() ? nullptr : tiers_.disk())
    disk->register_process();
  Obtained obtained =
      recipe.is_storable() ? load_or_build(recipe) : build(recipe, nullptr, nullptr, {});
  memory_.insert(obtained.key, obtained.object, obtained.miss_cost);
  return obtained;
}

// The path of a miss. Leases are always taken in this order, so whoever holds one for the fleet
// already has a compile slot, and waits for nobody.
Loader::Obtained Loader::load_or_build(Recipe& recipe) {
  if (BundleTier* const bundles = tiers_.bundles()) {
    if (auto found = look_in(bundles, recipe)) return std::move(*found);
    bundles->note_miss(recipe.id().request, [&] { return recipe.key(); });
  }
  DiskTier* const disk = tiers_.disk();
  if (auto found = look_in(disk, recipe)) return std::move(*found);
  RemoteTier* const remote = tiers_.remote();
  if (auto found = look_in(remote, recipe)) return std::move(*found);

  DiskTier::Lease for_host;
  if (auto found = wait_for_host(disk, recipe, for_host)) return std::move(*found);
  RemoteTier::Lease for_fleet;
  if (auto found = wait_for_fleet(remote, recipe, for_fleet)) return std::move(*found);
  return build(recipe, disk, remote, std::move(for_host));
}

std::optional<Loader::Obtained> Loader::look_in(Tier* tier, Recipe& recipe) {
  if (tier == nullptr) return std::nullopt;
  std::vector<EntryId> ids = recipe.other_entries(*tier);
  ids.push_back(recipe.id());
  for (const EntryId& id : ids) {
    const Stopwatch loading;
    try {
      if (auto artifact = tier->get(id))
        return load(recipe, std::move(*artifact), tier->origin(), loading);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::corrupt_data) throw;
      tier->note_damage(id, error.what());
    }
  }
  return std::nullopt;
}

std::optional<Loader::Obtained> Loader::wait_for_host(DiskTier* disk, Recipe& recipe,
                                                      DiskTier::Lease& lease) {
  if (disk == nullptr) return std::nullopt;
  const Stopwatch loading;
  auto fetched = disk->fetch(recipe.id(), recipe.maker());
  if (auto* const granted = std::get_if<DiskTier::Lease>(&fetched)) {
    lease = std::move(*granted);
    // The lease's last holder may have stored it under an ID that only compiling revealed.
    return look_in(disk, recipe);
  }
  try {
    return load(recipe, std::get<Artifact>(std::move(fetched)), Origin::disk, loading);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::corrupt_data) throw;
    lease = disk->replace_damaged(recipe.id(), error.what(), recipe.maker());
    return std::nullopt;
  }
}

std::optional<Loader::Obtained> Loader::wait_for_fleet(RemoteTier* remote, Recipe& recipe,
                                                       RemoteTier::Lease& lease) {
  if (remote == nullptr) return std::nullopt;
  const Clock::time_point deadline = Clock::now() + settings_.compile_timeout();
  std::optional<RemoteTier::Lease> granted;
  while (!granted) {
    granted = remote->lease(recipe.id(), deadline);
    if (auto found = look_in(remote, recipe)) return found;
  }
  lease = std::move(*granted);
  return std::nullopt;
}

Loader::Obtained Loader::load(Recipe& recipe, Artifact artifact, Origin origin,
                              const Stopwatch& loading) {
  const Duration fetch_time = loading.elapsed();
  const Duration compile_time = artifact.compile_time;
  const std::size_t bytes = artifact.payload.size();
  Recipe::Loaded loaded = recipe.consume(std::move(artifact));
  const Duration whole_time = loading.elapsed();
  count_hit(origin, whole_time);
  if (recipe.replaces_a_compile()) count_saving(compile_time);
  const bool stays_far = origin == Origin::remote && tiers_.disk() == nullptr;
  const Duration miss_cost = stays_far ? whole_time : reload_cost(bytes, whole_time - fetch_time);
  reporter_.after_load(recipe, loaded, origin, whole_time, miss_cost);
  return {std::move(loaded), origin, miss_cost};
}

Loader::Obtained Loader::build(Recipe& recipe, DiskTier* disk, RemoteTier* remote,
                               DiskTier::Lease lease) {
  const MissReporter::Build report = reporter_.before_build(recipe, disk);
  Recipe::Built built;
  try {
    built = recipe.build();
  } catch (...) {
    ++failed_compiles_;
    reporter_.after_failure(recipe, report);
    throw;
  }
  ++compiles_;
  compile_time_.add(built.compile_time);
  load_time_.add(built.load_time);

  Duration miss_cost = built.compile_time + built.load_time;
  const bool is_wanted = disk != nullptr || remote != nullptr;
  std::optional<Recipe::Stored> stored;
  try {
    if (is_wanted) stored = take_stored_form(recipe);
  } catch (const Interrupted&) {
    reporter_.after_build(recipe, report, built);
    throw;
  }
  if (stored) {
    const Label label{
        .key = recipe.key(), .compile_time = built.compile_time, .created = unix_time()};
    if (store(label, *stored, disk, remote, std::move(lease)))
      miss_cost = reload_cost(stored->payload.size(), built.load_time);
  }
  reporter_.after_build(recipe, report, built);
  if (disk != nullptr && built.compile_time >= kWorthAReport) disk->hand_over_history();
  return {std::move(built.loaded), Origin::compiled, miss_cost};
}

bool Loader::store(const Label& label, const Recipe::Stored& stored, DiskTier* disk,
                   RemoteTier* remote, DiskTier::Lease lease) {
  const bool is_on_disk =
      disk != nullptr && disk->put(std::move(lease), label, stored.payload, stored.ir);
  if (remote != nullptr && remote->takes(label, {stored.payload.size() + stored.ir.size()}))
    remote->put({label, {label.key.id, label.compile_time, stored.payload.substr()}, stored.ir});
  return is_on_disk;
}

void Loader::fetch(const EntryId& id, const std::function<void(const Artifact&)>& read) {
  const auto is_read_from = [&](Tier* tier) {
    const Stopwatch loading;
    const std::optional<Artifact> artifact = tier != nullptr ? tier->get(id) : std::nullopt;
    if (!artifact) return false;
    try {
      read(*artifact);
    } catch (const Error& error) {
      tier->note_damage(id, error.what());
      return false;
    }
    count_hit(tier->origin(), loading.elapsed());
    return true;
  };
  if (!is_read_from(tiers_.bundles()) && !is_read_from(tiers_.disk()))
    is_read_from(tiers_.remote());
}

void Loader::count_hit(Origin origin, Duration time) {
  ++(origin == Origin::disk ? disk_hits_ : origin == Origin::bundle ? bundle_hits_ : remote_hits_);
  load_time_.add(time);
}

std::optional<Recipe::Stored> Loader::take_stored_form(Recipe& recipe) {
  try {
    return recipe.take_stored_form();
  } catch (const Interrupted&) {
    throw;
  } catch (...) {
    serialiser_faults_.note(Fault::unstorable,
                            fmt::format("{} is kept in memory only, as its serialiser failed: {}",
                                        recipe.title(), what_was_thrown()));
    return std::nullopt;
  }
}

void Loader::add_totals(Stats& stats) {
  stats.memory_hits += joined_flights_;
  stats.compiles = compiles_;
  stats.failed_compiles = failed_compiles_;
  stats.bundle_hits = bundle_hits_;
  stats.disk_hits = disk_hits_;
  stats.remote_hits = remote_hits_;
  stats.compile_time = compile_time_.total();
  stats.load_time = load_time_.total();
  stats.saved_time = std::max(replaced_time_.total() - stats.load_time, Duration());
  reporter_.add_totals(stats);
  tiers_.add_totals(stats);
  stats.disk_faults += serialiser_faults_.count();
}

}  // namespace jitkeep
