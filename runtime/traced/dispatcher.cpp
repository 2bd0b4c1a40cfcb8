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

bool has_allocator(const detail::Call& call) {
  return call.destination.delivery != nullptr && call.destination.delivery->allocator != nullptr;
}

}  // namespace

Dispatcher::Dispatcher(TieredCache& cache, Backends& backends)
    : cache_(cache),
      backends_(backends),
      calls_back_(cache.settings().verify() || cache.settings().parallel_for()),
      history_(cache.memory()),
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
  return cache_.use_signature<TracedSignature>(
      signature, [&](const TracedSignature& known) { run(known.executable, function, call); });
}

[[gnu::noinline]] void Dispatcher::call_with_new_signature(FunctionState& function,
                                                           const detail::Call& call,
                                                           const SignatureKey& signature) {
  const std::unique_ptr<TracedRequest> request = trace_or_recall(function, call, signature);
  std::unique_ptr<TracedSignature> prepared = prepare(function, signature, *request);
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
  request->recalled = std::move(recalled->captures);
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

Captures Dispatcher::keep_captures(FunctionState& function, const SignatureKey& signature,
                                   TracedRequest& request) {
  if (request.recalled) return *request.recalled;
  Captures captures =
      function.captures.keep(std::move(request.traced.captures), cache_.memory(), function.index());
  if (history_.contradicts(signature, request.traced, captures)) {
    fail(ErrorCode::invalid_argument,
         "{} would give another answer than before its kernel was evicted, as something that it "
         "captures has changed. Pass that as an argument, or call the function's clear() after "
         "each change.",
         request.recipe.title());
  }
  return captures;
}

std::unique_ptr<TracedSignature> Dispatcher::prepare(FunctionState& function,
                                                     const SignatureKey& signature,
                                                     TracedRequest& request,
                                                     Recipe::Object kernel) {
  Captures captures = keep_captures(function, signature, request);
  if (!kernel) kernel = cache_.obtain(request.recipe).object;
  return std::make_unique<TracedSignature>(
      signature, request.recipe.key_in_memory,
      Executable(std::move(kernel), request.traced, std::move(captures)));
}

void Dispatcher::install(FunctionState& function, const SignatureKey& signature,
                         const TracedRequest& request, std::unique_ptr<TracedSignature> prepared) {
  const Executable& executable = prepared->executable;
  const Recipe::Object in_use = executable.kernel();  // So that it is found until it is logged.
  if (!request.recalled)
    history_.record(function.traces, signature, request.traced, executable.captures());
  const ByteCount own = heap_cost(sizeof(TracedSignature)) + executable.own_bytes();
  const ByteCount shared = executable.capture_bytes();
  cache_.link(std::move(prepared), function.index(), own, shared);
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
  std::optional<Executable> executable;
  Digest kernel;
  cache_.use_signature<TracedSignature>(signature, [&](const TracedSignature& known) {
    executable.emplace(known.executable);
    kernel = known.entry();
  });
  if (!executable) return false;
  run(*executable, function, call);
  if (cache_.settings().verify()) verify(function, call, kernel, executable->captures());
  return true;
}

void Dispatcher::verify(FunctionState& function, const detail::Call& call, const Digest& kernel,
                        const Captures& captures) {
  const std::unique_ptr<TracedRequest> again = trace(function, call);
  if (again->recipe.key_in_memory != kernel) {
    cache_.reporter().note_stale_kernel(again->recipe, kernel);
  } else if (const auto change = describe_change(captures, again->traced.captures)) {
    cache_.reporter().note_stale_call(again->recipe, *change);
  }
}

void Dispatcher::add_totals(Stats& stats) {
  stats.traces = traces_;
  stats.trace_time = trace_time_.get();
  stats.array_bytes = ArrayCounter::total().value;
}

}  // namespace jitkeep
