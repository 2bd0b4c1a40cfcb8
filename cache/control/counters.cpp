#include "cache/control/counters.h"

#include <unistd.h>

#include <array>

#include "support/system/machine.h"

namespace jitkeep {
namespace {

template <auto Field>
std::uint64_t field(const Stats& stats) {
  if constexpr (requires { (stats.*Field).count(); }) {
    return (stats.*Field).count();
  } else {
    return stats.*Field;
  }
}

std::uint64_t resident(const Stats& /*stats*/) { return resident_bytes(getpid()).value; }

}  // namespace

std::span<const CounterInfo> counters_table() {
  using enum CounterInfo::Kind;
  static constexpr auto kCounters = std::to_array<CounterInfo>({
      {"compiles", events, "Compiles, and runs of the program's own builders",
       field<&Stats::compiles>},
      {"memory_hits", events, "Hits in memory", field<&Stats::memory_hits>},
      {"disk_hits", events, "Hits on disk", field<&Stats::disk_hits>},
      {"evictions", events, "Evictions from memory", field<&Stats::evictions>},
      {"traces", events, "Traces of functions", field<&Stats::traces>},
      {"failed_compiles", events, "Compiles that failed", field<&Stats::failed_compiles>},
      {"disk_writes", events, "Entries written to disk", field<&Stats::disk_writes>},
      {"disk_faults", events, "Faults of the disk tier", field<&Stats::disk_faults>},
      {"bundle_hits", events, "Hits in bundles", field<&Stats::bundle_hits>},
      {"bundle_faults", events, "Faults of bundles", field<&Stats::bundle_faults>},
      {"remote_hits", events, "Hits in the remote tier", field<&Stats::remote_hits>},
      {"remote_writes", events, "Entries written to the remote tier", field<&Stats::remote_writes>},
      {"remote_faults", events, "Faults of the remote tier", field<&Stats::remote_faults>},
      {"workers_started", events, "Compile workers started", field<&Stats::workers_started>},
      {"compiles_in_flight", level, "Compiles under way", field<&Stats::compiles_in_flight>},
      {"entries", level, "Entries in memory", field<&Stats::entries>},
      {"signatures", level, "Signatures in memory", field<&Stats::signatures>},
      {"memory_bytes", level, "Bytes in the memory tier", field<&Stats::memory_bytes>},
      {"peak_memory_bytes", level, "The most bytes in the memory tier so far",
       field<&Stats::peak_memory_bytes>},
      {"memory_limit", level, "The hard limit in force", field<&Stats::memory_limit>},
      {"overshoot_bytes", level, "Bytes in use above the limit", field<&Stats::overshoot_bytes>},
      {"memory_soft_limit", level, "The soft limit in force", field<&Stats::memory_soft_limit>},
      {"idle_evictions", events, "Evictions for the soft limit", field<&Stats::idle_evictions>},
      {"history_bytes", level, "Bytes of the policy's history", field<&Stats::history_bytes>},
      {"pinned_entries", level, "Entries under a pin", field<&Stats::pinned_entries>},
      {"forbidden_compiles", events, "Compiles refused by JITKEEP_ON_COMPILE",
       field<&Stats::forbidden_compiles>},
      {"stale_calls", events, "Calls that used a changed capture", field<&Stats::stale_calls>},
      {"array_bytes", level, "Bytes of arrays on the host", field<&Stats::array_bytes>},
      {"device_entries", level, "Kernels loaded on GPUs", field<&Stats::device_entries>},
      {"device_bytes", level, "Bytes of kept GPU code", field<&Stats::device_bytes>},
      {"device_limit", level, "The limit of code on each GPU", field<&Stats::device_limit>},
      {"device_evictions", events, "Evictions from GPUs", field<&Stats::device_evictions>},
      {"module_loads", events, "Modules loaded into the driver", field<&Stats::module_loads>},
      {"module_unloads", events, "Modules unloaded from the driver", field<&Stats::module_unloads>},
      {"module_bytes", level, "Bytes of loaded modules", field<&Stats::module_bytes>},
      {"device_array_bytes", level, "Bytes of arrays on GPUs", field<&Stats::device_array_bytes>},
      {"worker_bytes", level, "Resident bytes of compile workers", field<&Stats::worker_bytes>},
      {"resident_bytes", level, "Resident bytes of the process", resident},
      {"trace_ns", nanoseconds, "Time spent tracing", field<&Stats::trace_time>},
      {"compile_ns", nanoseconds, "Time spent compiling", field<&Stats::compile_time>},
      {"load_ns", nanoseconds, "Time spent loading", field<&Stats::load_time>},
      {"saved_ns", nanoseconds, "Compile time saved, less loading", field<&Stats::saved_time>},
  });
  return kCounters;
}

store::Counters to_counters(const Stats& stats) {
  store::Counters counters;
  for (const CounterInfo& counter : counters_table())
    counters.push_back({std::string(counter.name), counter.read(stats)});
  return counters;
}

}  // namespace jitkeep
