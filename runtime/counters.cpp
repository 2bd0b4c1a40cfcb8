#include "runtime/counters.h"

#include <unistd.h>

#include "support/machine.h"

namespace jitkeep {

store::Counters to_counters(const Stats& stats) {
  const auto nanoseconds = [](Duration time) { return static_cast<std::uint64_t>(time.count()); };
  return {{"compiles", stats.compiles},
          {"memory_hits", stats.memory_hits},
          {"disk_hits", stats.disk_hits},
          {"evictions", stats.evictions},
          {"traces", stats.traces},
          {"failed_compiles", stats.failed_compiles},
          {"disk_writes", stats.disk_writes},
          {"disk_faults", stats.disk_faults},
          {"bundle_hits", stats.bundle_hits},
          {"bundle_faults", stats.bundle_faults},
          {"remote_hits", stats.remote_hits},
          {"remote_writes", stats.remote_writes},
          {"remote_faults", stats.remote_faults},
          {"workers_started", stats.workers_started},
          {"entries", stats.entries},
          {"signatures", stats.signatures},
          {"memory_bytes", stats.memory_bytes},
          {"memory_limit", stats.memory_limit},
          {"overshoot_bytes", stats.overshoot_bytes},
          {"memory_soft_limit", stats.memory_soft_limit},
          {"idle_evictions", stats.idle_evictions},
          {"history_bytes", stats.history_bytes},
          {"pinned_entries", stats.pinned_entries},
          {"forbidden_compiles", stats.forbidden_compiles},
          {"stale_calls", stats.stale_calls},
          {"device_entries", stats.device_entries},
          {"device_bytes", stats.device_bytes},
          {"device_limit", stats.device_limit},
          {"device_evictions", stats.device_evictions},
          {"module_loads", stats.module_loads},
          {"module_unloads", stats.module_unloads},
          {"module_bytes", stats.module_bytes},
          {"device_array_bytes", stats.device_array_bytes},
          {"resident_bytes", resident_bytes(getpid()).value},
          {"worker_bytes", stats.worker_bytes},
          {"trace_ns", nanoseconds(stats.trace_time)},
          {"compile_ns", nanoseconds(stats.compile_time)},
          {"load_ns", nanoseconds(stats.load_time)}};
}

}  // namespace jitkeep
