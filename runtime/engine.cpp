#include "runtime/engine.h"

#include <malloc.h>

#include <utility>

#include "runtime/counters.h"
#include "runtime/traced_call.h"
#include "support/fail.h"
#include "support/text.h"

namespace jitkeep {

Engine::Engine(const Config& config)
    : settings_(config),
      memory_({.bytes = settings_.memory_limit(), .entries = settings_.max_entries()},
              make_lru_policy),
      scratch_(memory_),
      source_(settings_, memory_, arena_, [this] { return to_counters(stats()); }) {
  const Log log(settings_.log_level());
  for (const std::string& warning : unknown_variable_warnings()) log.warn(warning);
}

// The path of a call starts here. A known signature takes no lock and writes nothing shared.
void Engine::call(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id, call);
  const ShortcutKey signature = words.key();
  if (const MemoryTier::Pin known = memory_.pin(signature)) {
    run(known.as<Signature>(), function, call);
    return;
  }
  call_with_new_signature(function, call, signature);
}

void Engine::call_with_new_signature(FunctionState& function, const detail::Call& call,
                                     const ShortcutKey& signature) {
  function.traced = true;
  const Stopwatch tracing;
  TracedCall traced = trace_call(function.name, call);
  const KernelRequest request(function.name, call, traced.graph, settings_.salt());
  ++traces_;
  trace_time_.add(tracing.elapsed());

  Captures captures =
      function.captures.keep(std::move(traced.captures), memory_, function.signatures);
  auto learned = std::make_unique<Signature>(signature, request.digest(), find_or_supply(request),
                                             traced.graph.main, std::move(captures));
  run(*learned, function, call);

  const ByteCount own = learned->own_bytes();
  const ByteCount shared = learned->capture_bytes();
  memory_.link(std::move(learned), function.signatures, own, shared);
}

inline void Engine::run(const Signature& signature, const FunctionState& function,
                        const detail::Call& call) {
  try {
    signature.run(call, scratch_);
  } catch (const Error& error) {
    fail(error.code(), "{}: cannot run: {}", printable(function.name), error.what());
  }
}

std::shared_ptr<const CpuKernel> Engine::find_or_supply(const KernelRequest& request) {
  // Looking inside the flight closes the gap between one thread's miss and another's insert.
  const auto lead = [&] {
    if (auto resident = memory_.find(request.digest())) {
      return std::static_pointer_cast<const CpuKernel>(std::move(resident));
    }
    auto [kernel, compile_time] = source_.supply(request);
    memory_.insert(request.digest(), kernel, compile_time);
    return kernel;
  };
  try {
    auto [kernel, joined] = flights_.run(request.digest(), lead);
    if (joined) ++joined_flights_;
    return kernel;
  } catch (const Error& error) {
    fail(error.code(), "{}: cannot build its kernel: {}", request.title(), error.what());
  }
}

Stats Engine::stats() {
  const MemoryTier::Totals memory = memory_.totals();
  Stats stats{.memory_hits = memory.hits + joined_flights_,
              .evictions = memory.evictions,
              .traces = traces_,
              .entries = memory.entries,
              .signatures = memory.shortcuts,
              .memory_bytes = memory.used.value,
              .memory_limit = memory_.limit().value,
              .overshoot_bytes = (memory.used - memory_.limit()).value,
              .trace_time = trace_time_.total()};
  source_.add_totals(stats);
  return stats;
}

void Engine::clear() {
  memory_.clear();
  scratch_.clear();
  source_.forget_misses();
  trim_slabs();
  malloc_trim(0);  // For the tables and captured arrays.
}

}  // namespace jitkeep
