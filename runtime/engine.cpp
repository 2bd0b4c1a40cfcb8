#include "runtime/engine.h"

#include <utility>

#include "runtime/cuda/run_traced.h"
#include "runtime/traced/run/invocation.h"
#include "runtime/traced/traced_request.h"
#include "support/fail.h"
#include "support/process/chores.h"
#include "support/system/stack.h"
#include "support/text/text.h"
#include "support/threads/thread.h"

namespace jitkeep {
namespace {

/// A signature that only leads to its entry's object.
struct Link final : Signature {
  Link(const SignatureKey& key, const Recipe::Loaded& entry)
      : Signature(key, entry.key), object(entry.object) {}

  std::shared_ptr<const CachedObject> object;
};

auto as_run_of(const FunctionState& function, const auto& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.code(), "{}: cannot run: {}", printable(function.name()), error.what());
  }
}

/// A builder or a body may call the cache again, and each level takes kilobytes.
void check_stack(const std::string& function) {
  if (is_stack_nearly_full(128_KiB)) {
    fail(ErrorCode::system, "{}: calls nest too deep for this thread's stack", printable(function));
  }
}

bool has_allocator(const detail::Call& call) {
  return call.destination.delivery != nullptr && call.destination.delivery->allocator != nullptr;
}

}  // namespace

Engine::Engine(const Config& config)
    : settings_(config),
      recording_(!settings_.record().empty()),
      calls_back_(settings_.verify() || settings_.parallel_for()),
      access_log_([this] {
        return std::make_unique<AccessLog>(settings_.record(), Log(settings_.log_level()));
      }),
      devices_({.limits = {.bytes = settings_.device_limit()},
                .policy = settings_.policy(),
                .log = Log(settings_.log_level())}),
      memory_({.policy = settings_.policy(), .log = Log(settings_.log_level())}),
      scratch_(memory_),
      host_(scratch_, settings_.threads(), settings_.parallel_for()),
      compilers_(settings_),
      limit_monitor_(settings_, memory_, scratch_),
      loader_(settings_, memory_,
              [this](const store::Command& command) { return handle_command(command); }),
      warm_ups_([this] { return std::make_unique<WarmUpQueue>(settings_.compile_jobs()); }) {
  const Log log(settings_.log_level());
  warn_once_of_unknown_variables([&](std::string_view warning) { log.warn(warning); });
}

std::shared_ptr<Engine> Engine::make(const Config& config) {
  // A cached value may hold the last handle, and a thread that evicts it cannot wait for its own
  // end.
  return {new Engine(config), [](Engine* engine) {
            if (is_doing_chore()) {
              start_background_thread("jitkeep-end", [engine] { delete engine; }).detach();
            } else {
              delete engine;
            }
          }};
}

// The path of a call starts here. A known signature takes no lock and writes nothing shared.
[[gnu::flatten]] void Engine::call(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  const SignatureKey signature = words.key();
  if (!call_if_known(function, call, signature)) call_with_new_signature(function, call, signature);
}

bool Engine::call_if_known(FunctionState& function, const detail::Call& call,
                           const SignatureKey& signature) {
  if (calls_back_ || has_allocator(call)) [[unlikely]]
    return call_unpinned(function, call, signature);
  const MemoryTier::ReadGuard known = memory_.read(signature);
  if (!known) return false;
  record(known.as<TracedSignature>().entry());
  run(known.as<TracedSignature>().executable, function, call);
  return true;
}

[[gnu::noinline]] void Engine::call_with_new_signature(FunctionState& function,
                                                       const detail::Call& call,
                                                       const SignatureKey& signature) {
  install(
      function, signature, *trace_or_recall(function, call, signature),
      [&](const Recipe::Loaded&, const Executable& installed) { run(installed, function, call); });
}

std::unique_ptr<TracedRequest> Engine::trace_or_recall(const FunctionState& function,
                                                       const detail::Call& call,
                                                       const SignatureKey& signature) {
  if (call.caller != nullptr) call.caller->before_waiting();
  std::optional<TraceHistory::Recalled> recalled = trace_history_.recall(signature);
  if (!recalled) return trace(function, call);
  auto request =
      std::make_unique<TracedRequest>(*this, function.name(), call, std::move(recalled->traced));
  request->recalled = std::move(recalled->captures);
  return request;
}

std::unique_ptr<TracedRequest> Engine::trace(const FunctionState& function,
                                             const detail::Call& call) {
  if (call.caller != nullptr) call.caller->before_waiting();
  check_stack(function.name());
  const Stopwatch tracing;
  auto request = std::make_unique<TracedRequest>(*this, function.name(), call,
                                                 trace_call(function.name(), call));
  ++traces_;
  const Duration time = tracing.elapsed();
  trace_time_.add(time);
  reporter().after_trace(request->recipe, time);
  return request;
}

Captures Engine::keep_captures(FunctionState& function, const SignatureKey& signature,
                               TracedRequest& request) {
  if (request.recalled) return *request.recalled;
  Captures captures =
      function.captures.keep(std::move(request.traced.captures), memory_, function.index());
  if (trace_history_.contradicts(signature, request.traced, captures)) {
    fail(ErrorCode::invalid_argument,
         "{} would give another answer than before its kernel was evicted, as something that it "
         "captures has changed. Pass that as an argument, or call the function's clear() after "
         "each change.",
         request.recipe.title());
  }
  return captures;
}

void Engine::install(FunctionState& function, const SignatureKey& signature, TracedRequest& request,
                     const Use& use, std::optional<Recipe::Loaded> at_hand) {
  Captures captures = keep_captures(function, signature, request);
  const Recipe::Loaded kernel =
      at_hand ? std::move(*at_hand) : Recipe::Loaded(supply(request.recipe));
  auto installed = std::make_unique<TracedSignature>(
      signature, kernel.key, Executable(kernel.object, request.traced, std::move(captures)));
  use(kernel, installed->executable);
  if (!request.recalled)
    trace_history_.record(function.traces, signature, request.traced,
                          installed->executable.captures());

  const ByteCount own = heap_cost(sizeof(TracedSignature)) + installed->executable.own_bytes();
  const ByteCount shared = installed->executable.capture_bytes();
  memory_.link(std::move(installed), function.index(), own, shared);
  record(kernel.key);
}

void Engine::run(const Executable& executable, const FunctionState& function,
                 const detail::Call& call) {
  if (call.caller != nullptr) executable.prepare(*call.caller);
  if (executable.is_plain() && call.destination.delivery == nullptr) {
    as_run_of(function, [&] { executable.run_plain(call, host_); });
  } else {
    invoke(executable, function, call);
  }
}

[[gnu::noinline]] void Engine::invoke(const Executable& executable, const FunctionState& function,
                                      const detail::Call& call) {
  const detail::Delivery* const delivery = call.destination.delivery;
  if (executable.is_plain() && delivery->buffers && as_run_of(function, [&] {
        return executable.try_run_into(*delivery->buffers, call, host_);
      })) {
    return;
  }
  Invocation invocation(function.name(), executable, call);
  as_run_of(function, [&] {
    if (executable.device()) {
      gpu::run_traced(invocation, devices_);
    } else {
      invocation.run_on_cpu(host_);
    }
  });
}

// An allocator, a pool or a body may call other functions, and a thread has only one pin.
[[gnu::noinline]] bool Engine::call_unpinned(FunctionState& function, const detail::Call& call,
                                             const SignatureKey& signature) {
  std::optional<Executable> executable;
  Digest kernel;
  if (const MemoryTier::ReadGuard known = memory_.read(signature)) {
    executable.emplace(known.as<TracedSignature>().executable);
    kernel = known.as<TracedSignature>().entry();
  }
  if (!executable) return false;
  record(kernel);
  run(*executable, function, call);
  if (settings_.verify()) verify(function, call, kernel, executable->captures());
  return true;
}

void Engine::verify(FunctionState& function, const detail::Call& call, const Digest& kernel,
                    const Captures& captures) {
  const std::unique_ptr<TracedRequest> again = trace(function, call);
  if (memory_key(again->recipe.id()) != kernel) {
    reporter().note_stale_kernel(again->recipe, kernel);
  } else if (const auto change = describe_change(captures, again->traced.captures)) {
    reporter().note_stale_call(again->recipe, *change);
  }
}

std::shared_ptr<const CachedObject> Engine::follow(const SignatureKey& signature) {
  const MemoryTier::ReadGuard known = memory_.read(signature);
  if (!known) return nullptr;
  record(known.as<Link>().entry());
  return known.as<Link>().object;
}

std::shared_ptr<const CachedObject> Engine::supply_and_link(SignatureOwner& owner,
                                                            const SignatureKey& signature,
                                                            Recipe& recipe) {
  Loader::Obtained obtained = supply(recipe);
  memory_.link(std::make_unique<Link>(signature, obtained), owner.index(), heap_cost(sizeof(Link)));
  record(obtained.key);
  return std::move(obtained.object);
}

Loader::Obtained Engine::supply(SignatureOwner& owner, Recipe& recipe) {
  Loader::Obtained obtained = supply(recipe);
  memory_.claim(obtained.key, owner.index());
  record(obtained.key);
  return obtained;
}

Loader::Obtained Engine::supply(Recipe& recipe) {
  check_stack(recipe.function());
  Loader::Obtained obtained = loader_.supply(recipe);
  limit_monitor_.start_if_needed();
  return obtained;
}

KernelPin Engine::hold(const SignatureOwner& owner, const Recipe::Loaded& entry) {
  return KernelPin(
      {owner.engine(), std::make_shared<MemoryTier::Pin>(memory_, entry.key, entry.object)});
}

void Engine::write_access(const Digest& key) {
  if (const auto access = memory_.weigh(key)) access_log_.get().write(*access);
}

}  // namespace jitkeep
