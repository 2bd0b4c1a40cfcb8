#include "cache/loader.h"

#include "support/fail.h"

namespace jitkeep {
namespace {

/// The fetch is modelled, as a timed one may have waited for the store to start or for a lease.
Duration reload_cost(std::size_t bytes, Duration load_time) {
  constexpr Duration kRoundTrip = std::chrono::microseconds(50);
  constexpr Duration kPerByte = std::chrono::nanoseconds(1);
  return kRoundTrip + kPerByte * static_cast<Duration::rep>(bytes) + load_time;
}

}  // namespace

Loader::Loader(MemoryTier& memory, Tiers& tiers, LimitMonitor& limits, MissReporter& reporter,
               Log log)
    : memory_(memory),
      tiers_(tiers),
      limits_(limits),
      reporter_(reporter),
      serialiser_faults_(log) {}

Obtained Loader::in_flight(Recipe& recipe, const auto& get) {
  const auto lead = [&] {
    // Looking inside the flight closes the gap between one thread's miss and another's insert.
    if (std::optional<Obtained> resident = find_in_memory(recipe)) return std::move(*resident);
    Obtained obtained = get();
    if (obtained.object) memory_.insert(obtained.key, obtained.object, obtained.miss_cost);
    return obtained;
  };
  try {
    auto [obtained, joined] = flights_.get().run(recipe.flight, lead);
    if (!joined || !obtained.object) return obtained;
    ++joined_flights_;
    return {obtained.object, obtained.key};
  } catch (const Error& error) {
    // A builder's errors are the user's own.
    if (!recipe.options.needs_slot || error.code() == ErrorCode::compile_forbidden) throw;
    fail(error.code(), "{}: cannot build its kernel: {}", recipe.title(), error.what());
  }
}

Obtained Loader::obtain(Recipe& recipe) {
  Obtained obtained;
  // The flight may be one of `obtain_stored`, and find nothing.
  while (!obtained.object) obtained = in_flight(recipe, [&] { return load_or_build(recipe); });
  return obtained;
}

Obtained Loader::obtain_stored(Recipe& recipe, const Tier& tier) {
  return in_flight(recipe, [&] {
    Visits visits = plan_visits();
    while (!visits.empty() && visits.back().tier != &tier) visits.pop_back();
    std::optional<Obtained> stored = visits.empty() ? std::nullopt : find_in_last(recipe, visits);
    if (stored) report_load(recipe, *stored);
    return std::move(stored).value_or(Obtained());
  });
}

// The path of a miss, for the one thread of this process that leads the key's flight.
Obtained Loader::load_or_build(Recipe& recipe) {
  std::variant<Obtained, Claim> outcome = load_or_claim(recipe);
  if (Claim* const claim = std::get_if<Claim>(&outcome)) return build(recipe, std::move(*claim));
  return std::get<Obtained>(std::move(outcome));
}

std::variant<Obtained, Loader::Claim> Loader::load_or_claim(Recipe& recipe) {
  Visits visits = recipe.options.is_storable ? plan_visits() : Visits();
  std::optional<Obtained> obtained = find_stored(recipe, visits);
  if (!obtained) obtained = take_leases(recipe, visits);
  if (!obtained) return Claim{std::move(visits), reporter_.before_build(recipe, tiers_)};

  visits.clear();  // Others wait for the leases.
  report_load(recipe, *obtained);
  return std::move(*obtained);
}

Obtained Loader::build(Recipe& recipe, Claim claim) {
  Recipe::Built built;
  try {
    built = recipe.build(reserve_for(recipe));
  } catch (...) {
    abandon(recipe, std::move(claim));
    throw;
  }
  return finish(recipe, std::move(claim), built);
}

Obtained Loader::finish(Recipe& recipe, Claim claim, const Recipe::Built& built) {
  ++compiles_;
  compile_time_.add(built.compile_time);
  load_time_.add(built.load_time);
  std::optional<std::size_t> stored_bytes;
  try {
    stored_bytes = store(recipe, built.compile_time, std::move(claim.visits));
  } catch (const Interrupted&) {
    reporter_.after_build(recipe, claim.report, built);
    throw;
  }
  reporter_.after_build(recipe, claim.report, built);
  return {built.object, recipe.key_in_memory, Origin::compiled, built.compile_time,
          stored_bytes ? reload_cost(*stored_bytes, built.load_time)
                       : built.compile_time + built.load_time};
}

void Loader::abandon(const Recipe& recipe, Claim claim) {
  claim.visits.clear();
  ++failed_compiles_;
  reporter_.after_failure(recipe, claim.report);
}

std::optional<Obtained> Loader::load(Recipe& recipe) {
  std::optional<Obtained> obtained = find_stored(recipe, plan_visits());
  if (obtained) report_load(recipe, *obtained);
  return obtained;
}

void Loader::report_load(const Recipe& recipe, const Obtained& loaded) {
  reporter_.after_load(recipe, *loaded.object, loaded.origin, loaded.time, loaded.miss_cost);
}

void Loader::store(Recipe& recipe, Duration compile_time) {
  store(recipe, compile_time, plan_visits());
}

Loader::Visits Loader::plan_visits() {
  Visits visits;
  for (Tier* const tier : tiers_.enabled()) visits.push_back({tier});
  return visits;
}

std::optional<Obtained> Loader::find_in_memory(Recipe& recipe) {
  if (Recipe::Object object = memory_.find(recipe.key_in_memory))
    return {{std::move(object), recipe.key_in_memory}};
  for (const EntryId& id : recipe.other_ids_in_memory()) {
    if (Recipe::Object object = memory_.find(memory_key(id)))
      return {{std::move(object), memory_key(id)}};
  }
  return std::nullopt;
}

std::optional<Obtained> Loader::find_stored(Recipe& recipe, const Visits& visits) {
  for (auto visit = visits.begin(); visit != visits.end(); ++visit) {
    if (auto obtained = find_in_last(recipe, {visits.begin(), visit + 1})) return obtained;
    visit->tier->note_miss(recipe.id().request, [&] { return recipe.key(); });
  }
  return std::nullopt;
}

std::optional<Obtained> Loader::find_in_last(Recipe& recipe, std::span<const Visit> visits) {
  std::vector<EntryId> ids = recipe.other_ids_in(*visits.back().tier);
  ids.push_back(recipe.id());
  return find_among(ids, recipe, visits);
}

// Gives the entry instead, if another process stores it first.
std::optional<Obtained> Loader::take_leases(Recipe& recipe, Visits& visits) {
  for (auto visit = visits.begin(); visit != visits.end(); ++visit) {
    const std::span<const Visit> so_far(visits.begin(), visit + 1);
    // A damaged entry in place of the lease is discarded, and then the lease can be had.
    for (int attempt = 0; attempt < 2 && !visit->lease; ++attempt) {
      const Stopwatch loading;
      auto [found, lease] = visit->tier->claim(recipe.id(), recipe.options.needs_slot);
      visit->lease = std::move(lease);
      if (!found) continue;
      if (auto obtained = load_found(std::move(*found), recipe, so_far, loading)) return obtained;
    }
    // The lease's last holder may have stored it under an ID that only building revealed.
    if (!visit->lease) continue;
    if (auto obtained = find_among(recipe.other_ids_in(*visit->tier), recipe, so_far))
      return obtained;
  }
  return std::nullopt;
}

std::optional<Obtained> Loader::find_among(std::span<const EntryId> ids, Recipe& recipe,
                                           std::span<const Visit> visits) {
  for (const EntryId& id : ids) {
    const Stopwatch loading;
    std::optional<Tier::Found> found = visits.back().tier->get(id);
    if (!found) continue;
    if (auto obtained = load_found(std::move(*found), recipe, visits, loading)) return obtained;
  }
  return std::nullopt;
}

std::optional<Obtained> Loader::load_found(Tier::Found found, Recipe& recipe,
                                           std::span<const Visit> visits,
                                           const Stopwatch& loading) {
  Tier& tier = *visits.back().tier;
  const auto [id, compile_time, bytes] =
      std::tuple(found.artifact.id, found.artifact.compile_time, found.artifact.payload.size());
  bool is_on_host = tier.origin() != Origin::remote;
  for (const Visit& nearer : visits.first(found.label ? visits.size() - 1 : 0)) {
    if (!nearer.tier->is_writable()) continue;
    const Label label{
        .key = found.label->key, .compile_time = compile_time, .created = unix_time()};
    is_on_host |= nearer.tier->put(label, Rope(found.artifact.payload, nullptr), found.ir, nullptr);
  }

  const Duration fetch_time = loading.elapsed();
  Recipe::Object object;
  try {
    object = recipe.load(std::move(found.artifact), reserve_for(recipe));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::corrupt_data) throw;
    tier.discard(id, error.what());
    return std::nullopt;
  }
  const Duration time = loading.elapsed();

  const Origin origin = tier.origin();
  ++(origin == Origin::disk ? disk_hits_ : origin == Origin::bundle ? bundle_hits_ : remote_hits_);
  load_time_.add(time);
  if (recipe.options.saves_compile) count_saving(compile_time);
  return {{std::move(object), recipe.key_in_memory, origin, time,
           /*miss_cost=*/is_on_host ? reload_cost(bytes, time - fetch_time) : time}};
}

std::optional<std::size_t> Loader::store(Recipe& recipe, Duration compile_time, Visits visits) {
  std::erase_if(visits, [](const Visit& visit) { return !visit.tier->is_writable(); });
  std::optional<Recipe::Serialized> serialized;
  try {
    if (!visits.empty()) serialized = recipe.serialize();
  } catch (const Interrupted&) {
    throw;
  } catch (...) {
    serialiser_faults_.note(Fault::unstorable,
                            fmt::format("{} is kept in memory only, as its serialiser failed: {}",
                                        recipe.title(), what_was_thrown()));
  }
  if (!serialized) return std::nullopt;

  const Label label{.key = recipe.key(), .compile_time = compile_time, .created = unix_time()};
  bool is_on_host = false;
  for (auto& [tier, lease] : visits) {
    if (tier->put(label, serialized->payload, serialized->ir, std::move(lease)))
      is_on_host |= tier->origin() != Origin::remote;
  }
  return is_on_host ? std::optional(serialized->payload.size()) : std::nullopt;
}

Reserve Loader::reserve_for(const Recipe& recipe) {
  return [this, &recipe](ByteCount size) {
    if (recipe.options.front_end == FrontEnd::adapter) {
      const std::optional<Reason> gone = reporter_.journal().why_absent(recipe.key_in_memory);
      limits_.raise_default_for(size, /*was_pushed_out=*/gone && was_pushed_out(gone->cause));
    }
    return memory_.charge_entry(size);
  };
}

void Loader::add_totals(Stats& stats) const {
  stats.memory_hits += joined_flights_;
  stats.compiles = compiles_;
  stats.failed_compiles = failed_compiles_;
  stats.bundle_hits = bundle_hits_;
  stats.disk_hits = disk_hits_;
  stats.remote_hits = remote_hits_;
  stats.compile_time = compile_time_.get();
  stats.load_time = load_time_.get();
  stats.saved_time = std::max(replaced_time_.get() - stats.load_time, Duration());
  stats.disk_faults += serialiser_faults_.count();
}

}  // namespace jitkeep
