#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include <jitkeep/provenance.h>
#include <jitkeep/stats.h>

#include "cache/disk_tier.h"
#include "cache/single_flight.h"
#include "runtime/settings.h"
#include "runtime/supply/miss_reporter.h"
#include "runtime/supply/recipe.h"
#include "runtime/supply/time_tally.h"
#include "support/per_process.h"

namespace jitkeep {

/// Gets what a recipe describes from the nearest tier that has it, or else has it made.
/// Thread-safe.
class Supplier {
 public:
  struct Supplied : Recipe::Loaded {
    Origin origin = Origin::memory;
    Duration miss_cost{};  ///< Of getting it again. Unless it was in memory.
  };

  /// `report` tells cachectl about this process, from a background thread.
  Supplier(const Settings& settings, MemoryTier& memory, std::function<store::Counters()> report);

  Supplied supply(Recipe& recipe);

  void add_totals(Stats& stats) const;
  MissReporter& reporter() { return reporter_; }

  /// Zero only stops this runtime's use of the disk.
  void set_disk_limit(ByteCount limit);

 private:
  Supplied lead_flight(Recipe& recipe);
  std::variant<Supplied, DiskTier::Lease> load_from_disk(Recipe& recipe, DiskTier& disk);
  std::optional<Supplied> load_other_entry(Recipe& recipe, DiskTier& disk);
  Supplied load(Recipe& recipe, const Artifact& artifact, const Stopwatch& loading);
  Supplied build(Recipe& recipe, DiskTier* disk, DiskTier::Lease lease);

  const Settings& settings_;
  MemoryTier& memory_;
  MissReporter reporter_;
  SingleFlight<Supplied> flights_;
  std::atomic<bool> has_disk_;
  std::atomic<ByteCount> explicit_disk_limit_;  ///< Zero for none: no store may be sent that.

  std::atomic<std::uint64_t> joined_flights_ = 0;
  std::atomic<std::uint64_t> compiles_ = 0;
  std::atomic<std::uint64_t> failed_compiles_ = 0;
  std::atomic<std::uint64_t> disk_hits_ = 0;
  TimeTally compile_time_;
  TimeTally load_time_;

  PerProcess<DiskTier> disk_;  ///< Last: its thread reads the rest.
};

}  // namespace jitkeep
