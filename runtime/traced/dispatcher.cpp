#include "runtime/traced/dispatcher.h"

#include "runtime/cuda/run_traced.h"
#include "runtime/traced/run/invocation.h"
#include "runtime/traced/traced_request.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep {
namespace {

auto as_run_of(const FunctionState& function, const auto& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.code(), "{}: cannot run: {}", printable(function.name()), error.what());
  }
}

template <class List>
List reordered(const List& list, std::span<const std::size_t> positions) {
  List result;
  result.reserve(positions.size());
  for (const std::size_t position : positions) result.push_back(list[position]);
  return result;
}

bool has_allocator(const detail::Call& call) {
  return call.destination.delivery != nullptr && call.destination.delivery->allocator != nullptr;
}

}  // namespace

Dispatcher::Dispatcher(TieredCache& cache, Backends& backends)
    : cache_(cache),
      backends_(backends),
      calls_back_(cache.settings().verify() || cache.settings().parallel_for()),
      history_(cache.memory()),
      selector_(cache),
      scratch_(cache.memory()),
      host_(scratch_, cache.settings().threads(), cache.settings().parallel_for()),
      warm_ups_(
          [&cache] { return std::make_unique<WarmUpQueue>(cache.settings().compile_jobs()); }) {
  cache.add_listener(*this);
  cache.add_listener(history_);
  cache.add_listener(scratch_);
}

// The path of a call starts here. A known signature takes no lock and writes nothing shared.
[[gnu::flatten]] void Dispatcher::call(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  const SignatureKey signature = words.key();
  if (!call_if_known(function, call, signature)) call_with_new_signature(function, call, signature);
}

bool Dispatcher::call_if_known(FunctionState& function, const detail::Call& call,
                               const SignatureKey& signature) {
  if (calls_back_ || has_allocator(call)) [[unlikely]]
    return call_unguarded(function, call, signature);
  std::unique_ptr<TracedSignature> due;
  const bool is_known =
      cache_.use_signature<TracedSignature>(signature, [&](const TracedSignature& known) {
        if (!known.trial) [[likely]] {
          run(known.executable, function, call);
        } else if (run_on_trial(known, function, call)) {
          due = std::make_unique<TracedSignature>(signature, known);
        }
      });
  if (due) [[unlikely]]
    advance_trial(function, call, signature, *due);
  return is_known;
}

[[gnu::noinline]] void Dispatcher::call_with_new_signature(FunctionState& function,
                                                           const detail::Call& call,
                                                           const SignatureKey& signature) {
  const std::unique_ptr<TracedRequest> request = trace_or_recall(function, call, signature);
  keep_captures(function, signature, *request);
  std::unique_ptr<TracedSignature> prepared =
      prepare(signature, *request, selector_.obtain(*request));
  run(prepared->executable, function, call);
  install(function, signature, *request, std::move(prepared));
}

std::unique_ptr<TracedRequest> Dispatcher::trace_or_recall(const FunctionState& function,
                                                           const detail::Call& call,
                                                           const SignatureKey& signature) {
  if (call.caller != nullptr) call.caller->before_waiting();
  std::optional<TraceHistory::Recalled> recalled = history_.recall(signature);
  if (!recalled) return trace(function, call);
  auto request = std::make_unique<TracedRequest>(backends_, function.name(), call,
                                                 std::move(recalled->traced));
  request->is_recalled = true;
  request->captures = std::move(recalled->captures);
  return request;
}

std::unique_ptr<TracedRequest> Dispatcher::trace(const FunctionState& function,
                                                 const detail::Call& call) {
  if (call.caller != nullptr) call.caller->before_waiting();
  check_stack(function.name());
  const Stopwatch tracing;
  auto request = std::make_unique<TracedRequest>(backends_, function.name(), call,
                                                 trace_call(function.name(), call));
  ++traces_;
  const Duration time = tracing.elapsed();
  trace_time_.add(time);
  cache_.reporter().after_trace(request->recipe, time);
  return request;
}

void Dispatcher::keep_captures(FunctionState& function, const SignatureKey& signature,
                               TracedRequest& request) {
  if (request.is_recalled) return;
  request.captures =
      function.captures.keep(std::move(request.traced.captures), cache_.memory(), function.index());
  if (history_.contradicts(signature, request.traced, request.captures)) {
    fail(ErrorCode::invalid_argument,
         "{} would give another answer than before its kernel was evicted, as something that it "
         "captures has changed. Pass that as an argument, or call the function's clear() after "
         "each change.",
         request.recipe.title());
  }
}

std::unique_ptr<TracedSignature> Dispatcher::prepare(const SignatureKey& signature,
                                                     const TracedRequest& request,
                                                     Selection selection) {
  const TracedCall& traced = request.traced;
  Executable executable(
      std::move(selection.kernel), traced,
      selection.general ? reordered(request.captures, selection.captures) : request.captures,
      selection.lengths);
  std::shared_ptr<Trial> trial;
  // A call on a GPU returns before its kernel has run, so it cannot be timed.
  if (selection.general && !traced.device)
    trial = std::make_shared<Trial>(selection.general, likely_compile_time(traced.graph));
  return std::make_unique<TracedSignature>(signature, selection.key, request.recipe.key_in_memory,
                                           std::move(executable), std::move(trial));
}

void Dispatcher::install(FunctionState& function, const SignatureKey& signature,
                         const TracedRequest& request, std::unique_ptr<TracedSignature> prepared,
                         const MemoryTier::Replaces& replaces) {
  const Recipe::Object in_use =
      prepared->executable.kernel();  // So that it is found until it is logged.
  if (!request.is_recalled)
    history_.record(function.traces, signature, request.traced, request.captures);
  const auto [size, shared] = prepared->bytes();
  cache_.link(std::move(prepared), function.index(), size, shared, replaces);
}

void Dispatcher::run(const Executable& executable, const FunctionState& function,
                     const detail::Call& call) {
  if (call.caller != nullptr) executable.prepare(*call.caller);
  if (executable.is_plain() && call.destination.delivery == nullptr) {
    as_run_of(function, [&] { executable.run_plain(call, host_); });
  } else {
    invoke(executable, function, call);
  }
}

[[gnu::noinline]] void Dispatcher::invoke(const Executable& executable,
                                          const FunctionState& function, const detail::Call& call) {
  const detail::Delivery* const delivery = call.destination.delivery;
  if (executable.is_plain() && delivery->buffers && as_run_of(function, [&] {
        return executable.try_run_into(*delivery->buffers, call, host_);
      })) {
    return;
  }
  Invocation invocation(function.name(), executable, call);
  as_run_of(function, [&] {
    if (executable.device()) {
      gpu::run_traced(invocation, backends_.devices);
    } else {
      invocation.run_on_cpu(host_);
    }
  });
}

// An allocator, a pool or a body may call other functions, and a thread has only one ReadGuard.
[[gnu::noinline]] bool Dispatcher::call_unguarded(FunctionState& function, const detail::Call& call,
                                                  const SignatureKey& signature) {
  std::optional<TracedSignature> known;
  cache_.use_signature<TracedSignature>(
      signature, [&](const TracedSignature& found) { known.emplace(signature, found); });
  if (!known) return false;
  if (!known->trial) {
    run(known->executable, function, call);
  } else if (run_on_trial(*known, function, call)) {
    advance_trial(function, call, signature, *known);
  }
  if (cache_.settings().verify()) verify(function, call, *known);
  return true;
}

void Dispatcher::verify(FunctionState& function, const detail::Call& call,
                        const TracedSignature& known) {
  const std::unique_ptr<TracedRequest> again = trace(function, call);
  if (again->recipe.key_in_memory != known.graph) {
    cache_.reporter().note_stale_kernel(again->recipe, known.entry());
    return;
  }
  std::vector<Array>& captures = again->traced.captures;
  if (known.entry() != known.graph)
    captures = reordered(captures, Outline(again->traced.graph).captures);
  if (const auto change = describe_change(known.executable.captures(), captures))
    cache_.reporter().note_stale_call(again->recipe, *change);
}

void Dispatcher::add_totals(Stats& stats) {
  stats.traces = traces_;
  stats.trace_time = trace_time_.get();
  stats.array_bytes = ArrayCounter::total().value;
}

}  // namespace jitkeep
