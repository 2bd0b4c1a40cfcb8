#pragma once

#include <chrono>
#include <cstdint>

namespace jitkeep {

/// A runtime's accounts. Every call that returns counts as one compile, memory hit or disk hit.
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

  // The memory tier now.
  std::uint64_t entries = 0;
  std::uint64_t signatures = 0;
  std::uint64_t memory_bytes = 0;
  std::uint64_t memory_limit = 0;
  std::uint64_t overshoot_bytes = 0;  ///< Above the limit, because running kernels hold them.

  // Resident memory of the helper processes, which no limit governs.
  std::uint64_t worker_bytes = 0;
  std::uint64_t store_bytes = 0;

  // Summed over threads.
  std::chrono::nanoseconds trace_time{};    ///< Running bodies and making keys.
  std::chrono::nanoseconds compile_time{};  ///< In workers, their start included.
  std::chrono::nanoseconds load_time{};     ///< Fetching from disk, and making code runnable.
};

}  // namespace jitkeep
