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
class Loader {
 public:
  struct Obtained : Recipe::Loaded {
    Origin origin = Origin::memory;
    Duration miss_cost{};  ///< Of getting it again. Unless it was in memory.
  };

  /// `handle_command` answers cachectl, on a background thread.
  Loader(const Settings& settings, MemoryTier& memory,
         store::Registration::CommandHandler handle_command);

  Obtained supply(Recipe& recipe);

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
  Obtained lead_flight(Recipe& recipe);
  Obtained load_or_build(Recipe& recipe);
  std::optional<Obtained> look_in(Tier* tier, Recipe& recipe);

  // Each gives the entry if another process stores it first, and else sets the lease.
  std::optional<Obtained> wait_for_host(DiskTier* disk, Recipe& recipe, DiskTier::Lease& lease);
  std::optional<Obtained> wait_for_fleet(RemoteTier* remote, Recipe& recipe,
                                         RemoteTier::Lease& lease);

  Obtained load(Recipe& recipe, Artifact artifact, Origin origin, const Stopwatch& loading);
  Obtained build(Recipe& recipe, DiskTier* disk, RemoteTier* remote, DiskTier::Lease lease);
  /// Says whether it is now on disk.
  static bool store(const Label& label, const Recipe::Stored& stored, DiskTier* disk,
                    RemoteTier* remote, DiskTier::Lease lease);
  void count_hit(Origin origin, Duration time);
  std::optional<Recipe::Stored> take_stored_form(Recipe& recipe);

  const Settings& settings_;
  MemoryTier& memory_;
  MissReporter reporter_;
  Faults serialiser_faults_;
  PerProcess<SingleFlight<Obtained>> flights_;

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
