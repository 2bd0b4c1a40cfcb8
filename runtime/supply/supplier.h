#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include <jitkeep/provenance.h>
#include <jitkeep/stats.h>

#include "cache/single_flight.h"
#include "runtime/observe/miss_reporter.h"
#include "runtime/settings.h"
#include "runtime/supply/recipe.h"
#include "runtime/supply/tiers.h"
#include "runtime/supply/time_tally.h"
#include "support/process/per_process.h"

namespace jitkeep {

/// Gets what a recipe describes from the nearest tier that has it, or else has it made.
/// Thread-safe.
class Supplier {
 public:
  struct Supplied : Recipe::Loaded {
    Origin origin = Origin::memory;
    Duration miss_cost{};  ///< Of getting it again. Unless it was in memory.
  };

  /// `obey` answers cachectl, on a background thread.
  Supplier(const Settings& settings, MemoryTier& memory, store::Registration::Obey obey);

  Supplied supply(Recipe& recipe);

  // For what is made and kept in memory by others.
  /// `read` gets the nearest tier's entry, if any, and may throw ErrorCode::corrupt_data.
  void fetch(const EntryId& id, const std::function<void(const Artifact&)>& read);
  void store(const Label& label, const Recipe::Stored& stored) {
    store(label, stored, tiers_.disk(), tiers_.remote(), {});
  }

  /// For a hit in memory that replaced a compile.
  void count_saving(Duration compile_time) { replaced_time_.add(compile_time); }

  void add_totals(Stats& stats);
  MissReporter& reporter() { return reporter_; }
  Tiers& tiers() { return tiers_; }

 private:
  Supplied lead_flight(Recipe& recipe);
  Supplied load_or_build(Recipe& recipe);
  std::optional<Supplied> look_in(Tier* tier, Recipe& recipe);

  // Each gives the entry if another process stores it first, and else sets the lease.
  std::optional<Supplied> wait_for_host(DiskTier* disk, Recipe& recipe, DiskTier::Lease& lease);
  std::optional<Supplied> wait_for_fleet(RemoteTier* remote, Recipe& recipe,
                                         RemoteTier::Lease& lease);

  Supplied load(Recipe& recipe, Artifact artifact, Origin origin, const Stopwatch& loading);
  Supplied build(Recipe& recipe, DiskTier* disk, RemoteTier* remote, DiskTier::Lease lease);
  /// Says whether it is now on disk.
  static bool store(const Label& label, const Recipe::Stored& stored, DiskTier* disk,
                    RemoteTier* remote, DiskTier::Lease lease);
  void count_hit(Origin origin, Duration time);
  std::optional<Recipe::Stored> take_stored_form(Recipe& recipe);

  const Settings& settings_;
  MemoryTier& memory_;
  MissReporter reporter_;
  Faults serialiser_faults_;
  PerProcess<SingleFlight<Supplied>> flights_;

  std::atomic<std::uint64_t> joined_flights_ = 0;
  std::atomic<std::uint64_t> compiles_ = 0;
  std::atomic<std::uint64_t> failed_compiles_ = 0;
  std::atomic<std::uint64_t> bundle_hits_ = 0;
  std::atomic<std::uint64_t> disk_hits_ = 0;
  std::atomic<std::uint64_t> remote_hits_ = 0;
  TimeTally compile_time_;
  TimeTally load_time_;
  TimeTally replaced_time_;

  Tiers tiers_;  ///< Last: a thread of it reads the rest.
};

}  // namespace jitkeep
