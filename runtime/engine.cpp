#include "runtime/engine.h"

#include <utility>

#include "runtime/counters.h"
#include "runtime/cuda/run_traced.h"
#include "runtime/graph_recipe.h"
#include "runtime/remembered_trace.h"
#include "support/fail.h"
#include "support/text.h"
#include "support/thread.h"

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
      recording_(!settings_.record().empty()),
      verifying_(settings_.verify()),
      access_log_([this] {
        return std::make_unique<AccessLog>(settings_.record(), Log(settings_.log_level()));
      }),
      devices_({.limits = {.bytes = settings_.device_limit()},
                .policy = settings_.policy(),
                .log = Log(settings_.log_level())}),
      memory_({.policy = settings_.policy(), .log = Log(settings_.log_level())}),
      scratch_(memory_),
      compilers_(settings_),
      steward_(settings_, memory_, scratch_),
      supplier_(settings_, memory_, [this] { return to_counters(stats()); }) {
  const Log log(settings_.log_level());
  warn_once_of_unknown_variables([&](std::string_view warning) { log.warn(warning); });
}

std::shared_ptr<Engine> Engine::make(const Config& config) {
  // A cached value may hold the last handle, and the steward's thread cannot wait for its own end.
  return {new Engine(config), [](Engine* engine) {
            if (engine->steward_.is_this_thread()) {
              start_background_thread("jitkeep-end", [engine] { delete engine; }).detach();
            } else {
              delete engine;
            }
          }};
}

// The path of a call starts here. A known signature takes no lock and writes nothing shared.
void Engine::call(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  const ShortcutKey signature = words.key();
  if (verifying_) [[unlikely]] {
    if (call_and_verify(function, call, signature)) return;
  } else if (const MemoryTier::Pin known = memory_.pin(signature)) {
    record(known.as<Signature>().entry());
    run(known.as<Signature>(), function, call);
    return;
  }
  call_with_new_signature(function, call, signature);
}

void Engine::learn(FunctionState& function, const detail::Call& call, const ShortcutKey& signature,
                   const auto& use) {
  const Stopwatch tracing;
  TracedCall traced = trace_call(function.name(), call);
  GraphRecipe recipe(*this, function.name(), call, traced);
  ++traces_;
  trace_time_.add(tracing.elapsed());

  Captures captures =
      function.captures.keep(std::move(traced.captures), memory_, function.belongings());
  const Supplier::Supplied kernel = supply(recipe);
  auto learned = std::make_unique<Signature>(signature, kernel.key, kernel.object, traced,
                                             std::move(captures));
  use(kernel, *learned);

  const ByteCount own = learned->own_bytes();
  const ByteCount shared = learned->capture_bytes();
  memory_.link(std::move(learned), function.belongings(), own, shared);
  record(kernel.key);
}

void Engine::call_with_new_signature(FunctionState& function, const detail::Call& call,
                                     const ShortcutKey& signature) {
  learn(function, call, signature,
        [&](const Recipe::Loaded&, const Signature& learned) { run(learned, function, call); });
}

bool Engine::call_and_verify(FunctionState& function, const detail::Call& call,
                             const ShortcutKey& signature) {
  std::optional<RememberedTrace> remembered;
  if (const MemoryTier::Pin known = memory_.pin(signature)) {
    remembered.emplace(known.as<Signature>());
    record(known.as<Signature>().entry());
    run(known.as<Signature>(), function, call);
  }
  if (!remembered) return false;

  // Without the pin, as the body may call other functions.
  const TracedCall traced = trace_call(function.name(), call);
  const GraphRecipe recipe(*this, function.name(), call, traced);
  ++traces_;
  if (memory_key(recipe.id()) != remembered->kernel()) {
    supplier_.reporter().note_stale_kernel(recipe, remembered->kernel());
  } else if (const auto change = remembered->changed_capture(traced.captures)) {
    supplier_.reporter().note_stale_call(recipe, *change);
  }
  return true;
}

KernelPin Engine::pin(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  KernelPin pin;
  learn(function, call, words.key(),
        [&](const Recipe::Loaded& kernel, const Signature&) { pin = hold(function, kernel); });
  return pin;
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
  if (!known) return nullptr;
  record(known.as<Link>().entry());
  return known.as<Link>().object;
}

std::shared_ptr<const Resident> Engine::supply_and_link(ShortcutOwner& owner,
                                                        const ShortcutKey& shortcut,
                                                        Recipe& recipe) {
  Supplier::Supplied supplied = supply(recipe);
  memory_.link(std::make_unique<Link>(shortcut, supplied), owner.belongings(),
               heap_cost(sizeof(Link)));
  record(supplied.key);
  return std::move(supplied.object);
}

Supplier::Supplied Engine::supply(ShortcutOwner& owner, Recipe& recipe) {
  Supplier::Supplied supplied = supply(recipe);
  memory_.claim(supplied.key, owner.belongings());
  record(supplied.key);
  return supplied;
}

Supplier::Supplied Engine::supply(Recipe& recipe) {
  Supplier::Supplied supplied = supplier_.supply(recipe);
  steward_.start_if_needed();
  return supplied;
}

KernelPin Engine::hold(const ShortcutOwner& owner, const Recipe::Loaded& entry) {
  return KernelPin(
      {owner.engine(), std::make_shared<MemoryTier::Hold>(memory_, entry.key, entry.object)});
}

void Engine::write_access(const Digest& key) {
  if (const auto access = memory_.weigh(key)) access_log_.get().write(*access);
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
              .trace_time = trace_time_.total(),
              .history_bytes = memory.history.value,
              .pinned_entries = memory.held};
  steward_.add_totals(stats);
  supplier_.add_totals(stats);
  compilers_.add_totals(stats);
  devices_.add_totals(stats);
  return stats;
}

void Engine::clear() {
  memory_.clear();
  devices_.clear();
  scratch_.clear();
  supplier_.reporter().clear();
  return_free_memory();
}

void Engine::configure(const Config& changes) {
  check_changeable(changes);
  if (changes.policy) changes.policy->make();  // If it cannot be made, nothing has changed yet.
  // Limits first, as a higher one may be meant for the new policy's history.
  steward_.configure(changes);
  if (changes.device_limit) devices_.set_limit({*changes.device_limit});
  if (changes.policy) {
    memory_.set_policy(*changes.policy);
    devices_.set_policy(*changes.policy);
  }
  if (changes.disk_limit) supplier_.set_disk_limit({*changes.disk_limit});
  if (changes.on_compile) supplier_.reporter().set_on_compile(*changes.on_compile);
}

}  // namespace jitkeep
