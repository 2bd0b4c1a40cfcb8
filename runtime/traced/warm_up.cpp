// Getting kernels ahead of their calls. The body is traced on the caller's thread, while all that
// it refers to is alive; only the tiers and the compiler are left to the background.
#include <optional>
#include <utility>

#include "runtime/cuda/driver/driver.h"
#include "runtime/cuda/run_traced.h"
#include "runtime/traced/dispatcher.h"
#include "runtime/traced/traced_request.h"

namespace jitkeep {
namespace {

/// Each holds a graph, so a flood of new shapes must not queue without end.
constexpr std::size_t kMostStartedByCalls = 256;

WarmUpQueue::Words owned(const SignatureKey& signature) {
  return {signature.words().begin(), signature.words().end()};
}

}  // namespace

WarmUp Dispatcher::warm_up(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  WarmUp started = start_warm_up(function, call, words.key());
  if (!gpu::driver_is_loaded()) return started;
  started.finish_with([this, weak = function.weak_from_this(), signature = owned(words.key())] {
    if (const auto keeps_the_engine = weak.lock()) load_on_gpu(SignatureKey(signature));
  });
  return started;
}

WarmUp Dispatcher::start_warm_up(FunctionState& function, const detail::Call& call,
                                 const SignatureKey& signature) {
  if (cache_.memory().has_signature(signature)) return {};
  if (auto started = warm_ups_.get().unfinished(owned(signature))) return WarmUp(*started);
  std::unique_ptr<TracedRequest> request = trace_or_recall(function, call, signature);
  request->recipe.options.is_warm_up = true;
  return install_later(function, signature, std::move(request));
}

void Dispatcher::load_on_gpu(const SignatureKey& signature) {
  std::optional<Executable> executable;
  if (const MemoryTier::ReadGuard known = cache_.memory().read(signature))
    executable.emplace(known.as<TracedSignature>().executable);
  if (executable) gpu::load_traced(*executable, backends_.devices);
}

WarmUp Dispatcher::install_later(FunctionState& function, const SignatureKey& signature,
                                 std::shared_ptr<TracedRequest> request) {
  request->recipe.outlive_call();
  struct Job {
    std::shared_ptr<FunctionState> function;  ///< It holds the engine, and so goes last.
    WarmUpQueue::Words words;
    std::shared_ptr<TracedRequest> request;
  };
  Job job{function.shared_from_this(), owned(signature), std::move(request)};
  return WarmUp(warm_ups_.get().add(owned(signature), [this, job = std::move(job)] {
    const SignatureKey key(job.words);
    TracedRequest& wanted = *job.request;
    keep_captures(*job.function, key, wanted);
    // Who warms a shape up has named it as hot.
    Selection selection =
        wanted.recipe.options.is_warm_up ? selector_.obtain_own(wanted) : selector_.obtain(wanted);
    install(*job.function, key, wanted, prepare(key, wanted, std::move(selection)));
  }));
}

bool Dispatcher::is_ready(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  if (cache_.memory().has_signature(words.key())) return true;
  if (warm_ups_.get().unfinished(owned(words.key()))) return false;
  return selector_.find(*trace_or_recall(function, call, words.key())).has_value();
}

bool Dispatcher::try_call(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  if (call_if_known(function, call, words.key())) return true;
  WarmUpQueue& queue = warm_ups_.get();
  if (queue.unfinished(owned(words.key()))) return false;
  queue.throw_failure(owned(words.key()));

  std::unique_ptr<TracedRequest> request = trace_or_recall(function, call, words.key());
  std::optional<Selection> found = selector_.find(*request);
  if (found) found->kernel = cache_.memory().find(found->key);
  if (found && found->kernel) {
    keep_captures(function, words.key(), *request);
    auto prepared = prepare(words.key(), *request, std::move(*found));
    run(prepared->executable, function, call);
    install(function, words.key(), *request, std::move(prepared));
    return true;
  }
  if (queue.unfinished_count() < kMostStartedByCalls)
    install_later(function, words.key(), std::move(request));
  return false;
}

KernelPin Dispatcher::pin(FunctionState& function, const detail::Call& call) {
  const SignatureWords words(function.id(), call);
  const std::unique_ptr<TracedRequest> request = trace_or_recall(function, call, words.key());
  keep_captures(function, words.key(), *request);
  auto prepared = prepare(words.key(), *request, selector_.obtain_own(*request));
  KernelPin pin = function.pin(prepared->entry(), prepared->executable.kernel(),
                               gpu::load_traced(prepared->executable, backends_.devices));
  const auto is_not_pinned = [own = prepared->entry()](const Signature* present) {
    return present == nullptr || present->entry() != own;
  };
  install(function, words.key(), *request, std::move(prepared), is_not_pinned);
  return pin;
}

}  // namespace jitkeep
