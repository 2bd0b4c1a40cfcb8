#pragma once

#include <chrono>
#include <cstdint>

namespace jitkeep {

/// A runtime's accounts. Every call that returns counts as one compile or as a hit in one tier. A
/// run of your own builder counts as a compile.
struct Stats {
  // Events since the runtime started. `clear` does not reset them.
  std::uint64_t compiles = 0;
  std::uint64_t memory_hits = 0;  ///< With calls that waited for another thread's compile or load.
  std::uint64_t disk_hits = 0;
  std::uint64_t evictions = 0;
  std::uint64_t traces = 0;
  std::uint64_t failed_compiles = 0;
  std::uint64_t disk_writes = 0;
  std::uint64_t disk_faults = 0;
  std::uint64_t workers_started = 0;

  // The memory tier now: the host's memory.
  std::uint64_t entries = 0;
  std::uint64_t signatures = 0;
  std::uint64_t memory_bytes = 0;
  std::uint64_t memory_limit = 0;     ///< In force now: less than was set, if the cgroup is short.
  std::uint64_t overshoot_bytes = 0;  ///< Above the limit, because they are running or pinned.

  // Resident memory of the helper processes, which no limit governs.
  std::uint64_t worker_bytes = 0;
  std::uint64_t store_bytes = 0;

  // Summed over threads.
  std::chrono::nanoseconds trace_time{};    ///< Running bodies and making keys.
  std::chrono::nanoseconds compile_time{};  ///< In workers, their start included.
  std::chrono::nanoseconds load_time{};     ///< Fetching from a tier, and making code runnable.

  // GPU code that this runtime keeps loaded, summed over devices. None of it is in `memory_bytes`.
  std::uint64_t device_entries = 0;
  std::uint64_t device_bytes = 0;
  std::uint64_t device_limit = 0;  ///< For each device. One in percent is 0 until a GPU is used.
  std::uint64_t device_evictions = 0;

  // What jitkeep has asked of the CUDA driver, for the whole process.
  std::uint64_t module_loads = 0;
  std::uint64_t module_unloads = 0;
  std::uint64_t module_bytes = 0;  ///< Loaded now, with evicted code that is not yet unloaded.
  std::uint64_t device_array_bytes = 0;  ///< Arrays and scratch, with freed blocks kept for reuse.

  // Eviction, in the memory tier.
  std::uint64_t memory_soft_limit = 0;
  std::uint64_t idle_evictions = 0;  ///< Those of `evictions` that the soft limit made.
  std::uint64_t history_bytes = 0;   ///< The part of `memory_bytes` that is charged for the policy.
  std::uint64_t pinned_entries = 0;  ///< Under a KernelPin.
  std::uint64_t forbidden_compiles = 0;  ///< Refused by JITKEEP_ON_COMPILE=error.

  std::uint64_t stale_calls = 0;  ///< That JITKEEP_VERIFY found to have used a changed capture.

  // Events in the bundles and the remote tier.
  std::uint64_t bundle_hits = 0;
  std::uint64_t bundle_faults = 0;  ///< With entries that are for another target or compiler.
  std::uint64_t remote_hits = 0;
  std::uint64_t remote_writes = 0;
  std::uint64_t remote_faults = 0;

  std::uint64_t compiles_in_flight = 0;
  /// Arrays of 256 bytes or more that jitkeep allocated on the host, for the whole process.
  std::uint64_t array_bytes = 0;

  std::uint64_t peak_memory_bytes = 0;  ///< The most that `memory_bytes` has been.
  /// What the compiles took that stored or shared code has replaced, less `load_time`.
  std::chrono::nanoseconds saved_time{};
};

}  // namespace jitkeep
