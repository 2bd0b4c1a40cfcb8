#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include <jitkeep/stats.h>

#include "cache/disk_tier.h"
#include "cache/miss_history.h"
#include "jit/toolchain.h"
#include "jit/worker/pool.h"
#include "runtime/cpu_kernel.h"
#include "runtime/kernel_request.h"
#include "runtime/settings.h"
#include "runtime/time_tally.h"
#include "support/per_process.h"

namespace jitkeep {

/// Everything below the memory tier: the disk tier, then the compiler. Thread-safe.
class KernelSource {
 public:
  struct Supplied {
    std::shared_ptr<const CpuKernel> kernel;
    Duration compile_time;
  };

  /// `report` tells cachectl about this process, from a background thread.
  KernelSource(const Settings& settings, MemoryTier& memory, CodeArena& arena,
               std::function<store::Counters()> report);

  Supplied supply(const KernelRequest& request);

  void add_totals(Stats& stats) const;
  void forget_misses() { history_.clear(); }

 private:
  /// Null if the tier is turned off.
  DiskTier* disk();
  EntryId choose_entry(const KernelRequest& request);
  std::variant<Supplied, DiskTier::Lease> load_from_disk(const EntryId& id);
  Supplied compile(const KernelRequest& request, const EntryId& id, DiskTier::Lease lease);
  Supplied load(const Artifact& artifact);
  ReadableKey readable_key(const KernelRequest& request, const EntryId& id) const;
  std::string explain(const ReadableKey& key);

  const Settings& settings_;
  const Log log_;
  const Toolchain toolchain_;
  MemoryTier& memory_;
  CodeArena& arena_;
  MissHistory history_;

  std::atomic<std::uint64_t> compiles_ = 0;
  std::atomic<std::uint64_t> failed_compiles_ = 0;
  std::atomic<std::uint64_t> disk_hits_ = 0;
  TimeTally compile_time_;
  TimeTally load_time_;

  PerProcess<worker::Pool> workers_;
  PerProcess<DiskTier> disk_;  ///< Last: its thread reads the rest.
};

}  // namespace jitkeep
