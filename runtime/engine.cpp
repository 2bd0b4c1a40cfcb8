#include "runtime/engine.h"

#include <utility>

#include "runtime/cuda/run_traced.h"
#include "runtime/traced/lesson.h"
#include "runtime/traced/run/invocation.h"
#include "support/fail.h"
#include "support/process/chores.h"
#include "support/system/stack.h"
#include "support/text/text.h"
#include "support/threads/thread.h"

namespace jitkeep {
namespace {

/// A shortcut that only leads to its entry's object.
struct Link final : Shortcut {
  Link(const ShortcutKey& key, const Recipe::Loaded& entry)
      : Shortcut(key, entry.key), object(entry.object) {}

  std::shared_ptr<const Resident> object;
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
      steward_(settings_, memory_, scratch_),
      supplier_(settings_, memory_,
                [this](const store::Command& command) { return obey(command); }),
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
  const ShortcutKey signature = words.key();
  if (!call_if_known(function, call, signature)) call_with_new_signature(function, call, signature);
}

bool Engine::call_if_known(FunctionState& function, const detail::Call& call,
                           const ShortcutKey& signature) {
  if (calls_back_ || has_allocator(call)) [[unlikely]]
    return call_unpinned(function, call, signature);
  const MemoryTier::Pin known = memory_.pin(signature);
  if (!known) return false;
  record(known.as<Signature>().entry());
  run(known.as<Signature>().executable, function, call);
  return true;
}

[[gnu::noinline]] void Engine::call_with_new_signature(FunctionState& function,
                                                       const detail::Call& call,
                                                       const ShortcutKey& signature) {
  learn(function, signature, *study(function, call, signature),
        [&](const Recipe::Loaded&, const Executable& learned) { run(learned, function, call); });
}

std::unique_ptr<Lesson> Engine::study(const FunctionState& function, const detail::Call& call,
                                      const ShortcutKey& signature) {
  if (call.caller != nullptr) call.caller->before_waiting();
  std::optional<TraceHistory::Recalled> recalled = trace_history_.recall(signature);
  if (!recalled) return trace(function, call);
  auto lesson = std::make_unique<Lesson>(*this, function.name(), call, std::move(recalled->traced));
  lesson->recalled = std::move(recalled->captures);
  return lesson;
}

std::unique_ptr<Lesson> Engine::trace(const FunctionState& function, const detail::Call& call) {
  if (call.caller != nullptr) call.caller->before_waiting();
  check_stack(function.name());
  const Stopwatch tracing;
  auto lesson =
      std::make_unique<Lesson>(*this, function.name(), call, trace_call(function.name(), call));
  ++traces_;
  const Duration time = tracing.elapsed();
  trace_time_.add(time);
  reporter().after_trace(lesson->recipe, time);
  return lesson;
}

Captures Engine::keep_captures(FunctionState& function, const ShortcutKey& signature,
                               Lesson& lesson) {
  if (lesson.recalled) return *lesson.recalled;
  Captures captures =
      function.captures.keep(std::move(lesson.traced.captures), memory_, function.belongings());
  if (trace_history_.contradicts(signature, lesson.traced, captures)) {
    fail(ErrorCode::invalid_argument,
         "{} would give another answer than before its kernel was evicted, as something that it "
         "captures has changed. Pass that as an argument, or call the function's clear() after "
         "each change.",
         lesson.recipe.title());
  }
  return captures;
}

void Engine::learn(FunctionState& function, const ShortcutKey& signature, Lesson& lesson,
                   const Use& use, std::optional<Recipe::Loaded> at_hand) {
  Captures captures = keep_captures(function, signature, lesson);
  const Recipe::Loaded kernel =
      at_hand ? std::move(*at_hand) : Recipe::Loaded(supply(lesson.recipe));
  auto learned = std::make_unique<Signature>(
      signature, kernel.key, Executable(kernel.object, lesson.traced, std::move(captures)));
  use(kernel, learned->executable);
  if (!lesson.recalled)
    trace_history_.record(function.traces, signature, lesson.traced,
                          learned->executable.captures());

  const ByteCount own = heap_cost(sizeof(Signature)) + learned->executable.own_bytes();
  const ByteCount shared = learned->executable.capture_bytes();
  memory_.link(std::move(learned), function.belongings(), own, shared);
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
                                             const ShortcutKey& signature) {
  std::optional<Executable> executable;
  Digest kernel;
  if (const MemoryTier::Pin known = memory_.pin(signature)) {
    executable.emplace(known.as<Signature>().executable);
    kernel = known.as<Signature>().entry();
  }
  if (!executable) return false;
  record(kernel);
  run(*executable, function, call);
  if (settings_.verify()) verify(function, call, kernel, executable->captures());
  return true;
}

void Engine::verify(FunctionState& function, const detail::Call& call, const Digest& kernel,
                    const Captures& captures) {
  const std::unique_ptr<Lesson> again = trace(function, call);
  if (memory_key(again->recipe.id()) != kernel) {
    reporter().note_stale_kernel(again->recipe, kernel);
  } else if (const auto change = describe_change(captures, again->traced.captures)) {
    reporter().note_stale_call(again->recipe, *change);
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
  check_stack(recipe.function());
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

}  // namespace jitkeep
