// Getting kernels ahead of their calls. The body is traced on the caller's thread, while all that
// it refers to is alive; only the tiers and the compiler are left to the background.
#include <utility>

#include "runtime/engine.h"
#include "runtime/traced/traced_request.h"

namespace jitkeep {
namespace {

/// Each holds a graph, so a flood of new shapes must not queue without end.
constexpr std::size_t kMostStartedByCalls = 256;

WarmUpQueue::Words owned(const SignatureKey& signature) {
  return {signature.words().begin(), signature.words().end()};
}

}  // namespace

WarmUp Engine::warm_up(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  if (memory_.knows(words.key())) return {};
  if (auto started = warm_ups_.get().unfinished(owned(words.key()))) return WarmUp(*started);
  std::unique_ptr<TracedRequest> request = trace_or_recall(function, call, words.key());
  request->recipe.mark_as_planned();
  return install_later(function, words.key(), std::move(request));
}

WarmUp Engine::install_later(FunctionState& function, const SignatureKey& signature,
                             std::shared_ptr<TracedRequest> request) {
  request->recipe.outlive_call();
  struct Job {
    std::shared_ptr<FunctionState> function;  ///< It holds the engine, and so goes last.
    WarmUpQueue::Words words;
    std::shared_ptr<TracedRequest> request;
  };
  Job job{function.shared_from_this(), owned(signature), std::move(request)};
  return WarmUp(warm_ups_.get().add(owned(signature), [this, job = std::move(job)] {
    install(*job.function, SignatureKey(job.words), *job.request, [](auto&&...) {});
  }));
}

bool Engine::is_ready(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  if (memory_.knows(words.key())) return true;
  if (warm_ups_.get().unfinished(owned(words.key()))) return false;
  return memory_.weigh(memory_key(trace_or_recall(function, call, words.key())->recipe.id()))
      .has_value();
}

bool Engine::try_call(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  if (call_if_known(function, call, words.key())) return true;
  WarmUpQueue& queue = warm_ups_.get();
  if (queue.unfinished(owned(words.key()))) return false;
  queue.throw_failure(owned(words.key()));

  std::unique_ptr<TracedRequest> request = trace_or_recall(function, call, words.key());
  const Digest key = memory_key(request->recipe.id());
  if (std::shared_ptr<const CachedObject> kernel = memory_.find(key)) {
    const auto use = [&](const Recipe::Loaded& /*kernel*/, const Executable& installed) {
      run(installed, function, call);
    };
    install(function, words.key(), *request, use, Recipe::Loaded{std::move(kernel), key});
    return true;
  }
  if (queue.unfinished_count() < kMostStartedByCalls)
    install_later(function, words.key(), std::move(request));
  return false;
}

KernelPin Engine::pin(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  KernelPin pin;
  install(function, words.key(), *trace_or_recall(function, call, words.key()),
          [&](const Recipe::Loaded& kernel, const Executable&) { pin = hold(function, kernel); });
  return pin;
}

}  // namespace jitkeep
