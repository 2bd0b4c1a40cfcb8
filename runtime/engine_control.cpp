// Looking at an engine and tuning it, for the program and for cachectl.
#include <malloc.h>

#include "runtime/arrays/array_tally.h"
#include "runtime/engine.h"
#include "runtime/observe/counters.h"
#include "support/fail.h"

namespace jitkeep {

store::Status Engine::handle_command(const store::Command& command) {
  std::string complaint;
  try {
    if (std::holds_alternative<store::Trim>(command)) trim();
    if (const auto* const order = std::get_if<store::Configure>(&command))
      configure(parse_tuning(order->settings));
  } catch (...) {
    complaint = what_was_thrown();
  }
  store::Status status{.counters = to_counters(stats()),
                       .policy = memory_.policy_name(),
                       .journal = reporter().journal().sealed_journal(),
                       .complaint = complaint};
  if (std::holds_alternative<store::Examine>(command))
    status.counters.push_back({kHeapFreeCounter, mallinfo2().fordblks});
  return status;
}

Stats Engine::stats() {
  const MemoryTier::Totals memory = memory_.totals();
  Stats stats{.memory_hits = memory.hits,
              .evictions = memory.evictions,
              .traces = traces_,
              .entries = memory.entries,
              .signatures = memory.signatures,
              .memory_bytes = memory.used.value,
              .memory_limit = memory_.limit().value,
              .overshoot_bytes = (memory.used - memory_.limit()).value,
              .trace_time = trace_time_.total(),
              .history_bytes = memory.history.value,
              .pinned_entries = memory.pinned,
              .array_bytes = ArrayTally::total().value,
              .peak_memory_bytes = memory_.peak().value};
  limit_monitor_.add_totals(stats);
  loader_.add_totals(stats);
  compilers_.add_totals(stats);
  devices_.add_totals(stats);
  return stats;
}

void Engine::clear() {
  trace_history_.clear();
  trim();
}

void Engine::trim() {
  trace_history_.keep_only_fingerprints();
  memory_.clear();
  devices_.clear();
  scratch_.clear();
  reporter().clear();
  return_free_memory();
}

void Engine::configure(const Config& changes) {
  check_changeable(changes);
  if (changes.policy) changes.policy->make();  // If it cannot be made, nothing has changed yet.
  // Limits first, as a higher one may be meant for the new policy's history.
  limit_monitor_.configure(changes);
  trace_history_.fit();
  if (changes.device_limit) devices_.set_limit({*changes.device_limit});
  if (changes.policy) {
    memory_.set_policy(*changes.policy);
    devices_.set_policy(*changes.policy);
  }
  if (changes.disk_limit) loader_.tiers().set_disk_limit({*changes.disk_limit});
  if (changes.on_compile) reporter().set_on_compile(*changes.on_compile);
}

}  // namespace jitkeep
