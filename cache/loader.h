#pragma once

#include <variant>

#include "cache/diagnostics/miss_reporter.h"
#include "cache/faults.h"
#include "cache/memory/limit_monitor.h"
#include "cache/recipe.h"
#include "cache/single_flight.h"
#include "cache/tiers.h"

namespace jitkeep {

struct Obtained {
  Recipe::Object object;
  Digest key;  ///< In the memory tier.
  Origin origin = Origin::memory;
  // Unless it was in memory:
  Duration time{};       ///< Of its compile, or of fetching and loading it.
  Duration miss_cost{};  ///< Of getting it again.
};

/// Gets what a recipe describes from the nearest tier that has it, or else has it built.
/// Thread-safe.
class Loader {
 public:
  /// One tier's part in a miss.
  struct Visit {
    Tier* tier;
    std::unique_ptr<Tier::Lease> lease{};
  };
  using Visits = std::vector<Visit>;

  /// The right to build an entry that no tier has. It must be finished or abandoned.
  struct Claim {
    Visits visits;
    MissReporter::Build report;
  };

  Loader(MemoryTier& memory, Tiers& tiers, LimitMonitor& limits, MissReporter& reporter, Log log);

  Obtained obtain(Recipe& recipe);
  /// From memory or that tier. The object is null if neither has it, and that counts as no miss.
  Obtained obtain_stored(Recipe& recipe, const Tier& tier);

  // Its steps, for a caller that builds and keeps its objects by itself.
  std::variant<Obtained, Claim> load_or_claim(Recipe& recipe);
  Obtained finish(Recipe& recipe, Claim claim, const Recipe::Built& built);
  void abandon(const Recipe& recipe, Claim claim);

  // The same with no lease, for one that cannot promise to end a claim.
  std::optional<Obtained> load(Recipe& recipe);
  void store(Recipe& recipe, Duration compile_time);

  /// For a hit in memory that replaced a compile.
  void count_saving(Duration compile_time) { replaced_time_.add(compile_time); }
  void add_totals(Stats& stats) const;

 private:
  /// Leads the key's flight with `get`, unless memory has the entry, or waits for another's.
  Obtained in_flight(Recipe& recipe, const auto& get);
  Obtained load_or_build(Recipe& recipe);
  Visits plan_visits();
  std::optional<Obtained> find_in_memory(Recipe& recipe);
  std::optional<Obtained> find_stored(Recipe& recipe, const Visits& visits);
  /// `visits` ends with the tier to look in. So too below.
  std::optional<Obtained> find_in_last(Recipe& recipe, std::span<const Visit> visits);
  std::optional<Obtained> take_leases(Recipe& recipe, Visits& visits);
  std::optional<Obtained> find_among(std::span<const EntryId> ids, Recipe& recipe,
                                     std::span<const Visit> visits);
  std::optional<Obtained> load_found(Tier::Found found, Recipe& recipe,
                                     std::span<const Visit> visits, const Stopwatch& loading);
  void report_load(const Recipe& recipe, const Obtained& loaded);
  Obtained build(Recipe& recipe, Claim claim);
  /// Ends the leases. Gives its size if a tier of this host has it now.
  std::optional<std::size_t> store(Recipe& recipe, Duration compile_time, Visits visits);
  Reserve reserve_for(const Recipe& recipe);

  MemoryTier& memory_;
  Tiers& tiers_;
  LimitMonitor& limits_;
  MissReporter& reporter_;
  Faults serialiser_faults_;
  PerProcess<SingleFlight<Obtained>> flights_;

  std::atomic<std::uint64_t> joined_flights_ = 0;
  std::atomic<std::uint64_t> compiles_ = 0;
  std::atomic<std::uint64_t> failed_compiles_ = 0;
  std::atomic<std::uint64_t> bundle_hits_ = 0;
  std::atomic<std::uint64_t> disk_hits_ = 0;
  std::atomic<std::uint64_t> remote_hits_ = 0;
  TotalDuration compile_time_;
  TotalDuration load_time_;
  TotalDuration replaced_time_;
};

}  // namespace jitkeep
