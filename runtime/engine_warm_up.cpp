// Getting kernels ahead of their calls. The body is traced on the caller's thread, while all that
// it refers to is alive; only the tiers and the compiler are left to the background.
#include <utility>

#include "runtime/engine.h"
#include "runtime/traced/lesson.h"

namespace jitkeep {
namespace {

/// Each holds a graph, so a flood of new shapes must not queue without end.
constexpr std::size_t kMostStartedByCalls = 256;

WarmUpQueue::Signature owned(const ShortcutKey& signature) {
  return {signature.words().begin(), signature.words().end()};
}

}  // namespace

WarmUp Engine::warm_up(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  if (memory_.knows(words.key())) return {};
  if (auto started = warm_ups_.get().unfinished(owned(words.key()))) return WarmUp(*started);
  std::unique_ptr<Lesson> lesson = study(function, call, words.key());
  lesson->recipe.mark_as_planned();
  return learn_later(function, words.key(), std::move(lesson));
}

WarmUp Engine::learn_later(FunctionState& function, const ShortcutKey& signature,
                           std::shared_ptr<Lesson> lesson) {
  lesson->recipe.outlive_call();
  struct Job {
    std::shared_ptr<FunctionState> function;  ///< It holds the engine, and so goes last.
    WarmUpQueue::Signature words;
    std::shared_ptr<Lesson> lesson;
  };
  Job job{function.shared_from_this(), owned(signature), std::move(lesson)};
  return WarmUp(warm_ups_.get().add(owned(signature), [this, job = std::move(job)] {
    learn(*job.function, ShortcutKey(job.words), *job.lesson, [](auto&&...) {});
  }));
}

bool Engine::is_ready(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  if (memory_.knows(words.key())) return true;
  if (warm_ups_.get().unfinished(owned(words.key()))) return false;
  return memory_.weigh(memory_key(study(function, call, words.key())->recipe.id())).has_value();
}

bool Engine::try_call(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  if (call_if_known(function, call, words.key())) return true;
  WarmUpQueue& queue = warm_ups_.get();
  if (queue.unfinished(owned(words.key()))) return false;
  queue.throw_failure(owned(words.key()));

  std::unique_ptr<Lesson> lesson = study(function, call, words.key());
  const Digest key = memory_key(lesson->recipe.id());
  if (std::shared_ptr<const Resident> kernel = memory_.find(key)) {
    const auto use = [&](const Recipe::Loaded& /*kernel*/, const Executable& learned) {
      run(learned, function, call);
    };
    learn(function, words.key(), *lesson, use, Recipe::Loaded{std::move(kernel), key});
    return true;
  }
  if (queue.unfinished_count() < kMostStartedByCalls)
    learn_later(function, words.key(), std::move(lesson));
  return false;
}

KernelPin Engine::pin(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  KernelPin pin;
  learn(function, words.key(), *study(function, call, words.key()),
        [&](const Recipe::Loaded& kernel, const Executable&) { pin = hold(function, kernel); });
  return pin;
}

}  // namespace jitkeep
