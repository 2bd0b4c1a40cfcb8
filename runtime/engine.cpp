#include "runtime/engine.h"

#include <malloc.h>

#include <utility>

#include "runtime/counters.h"
#include "runtime/cuda/run_traced.h"
#include "runtime/graph_recipe.h"
#include "support/fail.h"
#include "support/text.h"

namespace jitkeep {
namespace {

/// A shortcut that only leads to its entry's object.
struct Link final : Shortcut {
  Link(const ShortcutKey& key, const Recipe::Loaded& entry)
      : Shortcut(key, entry.key), object(entry.object) {}

  std::shared_ptr<const Resident> object;
};

}  // namespace

Engine::Engine(const Config& config)
    : settings_(config),
      devices_(settings_.device_limit()),
      memory_({.bytes = settings_.memory_limit(), .entries = settings_.max_entries()},
              make_lru_policy),
      scratch_(memory_),
      compilers_(settings_),
      supplier_(settings_, memory_, [this] { return to_counters(stats()); }) {
  const Log log(settings_.log_level());
  warn_once_of_unknown_variables([&](std::string_view warning) { log.warn(warning); });
}

// The path of a call starts here. A known signature takes no lock and writes nothing shared.
void Engine::call(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  const ShortcutKey signature = words.key();
  if (const MemoryTier::Pin known = memory_.pin(signature)) {
    run(known.as<Signature>(), function, call);
    return;
  }
  call_with_new_signature(function, call, signature);
}

void Engine::call_with_new_signature(FunctionState& function, const detail::Call& call,
                                     const ShortcutKey& signature) {
  const Stopwatch tracing;
  TracedCall traced = trace_call(function.name(), call);
  GraphRecipe recipe(*this, function.name(), call, traced);
  ++traces_;
  trace_time_.add(tracing.elapsed());

  Captures captures =
      function.captures.keep(std::move(traced.captures), memory_, function.shortcuts());
  Supplier::Supplied kernel = supplier_.supply(recipe);
  auto learned = std::make_unique<Signature>(signature, kernel.key, std::move(kernel.object),
                                             traced, std::move(captures));
  run(*learned, function, call);

  const ByteCount own = learned->own_bytes();
  const ByteCount shared = learned->capture_bytes();
  memory_.link(std::move(learned), function.shortcuts(), own, shared);
}

inline void Engine::run(const Signature& signature, const FunctionState& function,
                        const detail::Call& call) {
  try {
    if (signature.device()) {
      gpu::run_traced(signature, call, devices_);
    } else {
      signature.run_on_cpu(call, scratch_);
    }
  } catch (const Error& error) {
    fail(error.code(), "{}: cannot run: {}", printable(function.name()), error.what());
  }
}

std::shared_ptr<const Resident> Engine::follow(const ShortcutKey& shortcut) {
  const MemoryTier::Pin known = memory_.pin(shortcut);
  return known ? known.as<Link>().object : nullptr;
}

std::shared_ptr<const Resident> Engine::supply_and_link(ShortcutOwner& owner,
                                                        const ShortcutKey& shortcut,
                                                        Recipe& recipe) {
  Supplier::Supplied supplied = supplier_.supply(recipe);
  memory_.link(std::make_unique<Link>(shortcut, supplied), owner.shortcuts(),
               heap_cost(sizeof(Link)));
  return std::move(supplied.object);
}

Stats Engine::stats() {
  const MemoryTier::Totals memory = memory_.totals();
  Stats stats{.memory_hits = memory.hits,
              .evictions = memory.evictions,
              .traces = traces_,
              .entries = memory.entries,
              .signatures = memory.shortcuts,
              .memory_bytes = memory.used.value,
              .memory_limit = memory_.limit().value,
              .overshoot_bytes = (memory.used - memory_.limit()).value,
              .trace_time = trace_time_.total()};
  supplier_.add_totals(stats);
  compilers_.add_totals(stats);
  devices_.add_totals(stats);
  return stats;
}

void Engine::clear() {
  memory_.clear();
  devices_.clear();
  scratch_.clear();
  supplier_.forget_misses();
  trim_slabs();
  malloc_trim(0);  // For the tables and captured arrays.
}

}  // namespace jitkeep
