// Giving a hot signature its own kernel, in the background and with no new trace. See trial.h.
#include <utility>

#include "runtime/traced/dispatcher.h"
#include "runtime/traced/traced_request.h"

namespace jitkeep {

[[gnu::noinline]] bool Dispatcher::run_on_trial(const TracedSignature& known,
                                                const FunctionState& function,
                                                const detail::Call& call) {
  return known.trial->run(known.executable,
                          [&](const Executable& executable) { run(executable, function, call); });
}

[[gnu::noinline]] void Dispatcher::advance_trial(FunctionState& function, const detail::Call& call,
                                                 const SignatureKey& signature,
                                                 const TracedSignature& known) {
  if (known.trial->is_over()) {
    end_trial(function, signature, known);
  } else if (cache_.reporter().on_compile() == OnCompile::allow) {
    try {
      compile_own_later(function, call, signature, known);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the call has its result, and
                                       // needs no thread.
    }
  }
}

void Dispatcher::compile_own_later(FunctionState& function, const detail::Call& call,
                                   const SignatureKey& signature, const TracedSignature& known) {
  TracedCall traced;
  traced.graph =
      at_lengths(decode<Graph>(known.trial->general().encoded()), known.executable.lengths());
  traced.encoded_graph = encode(traced.graph);
  auto request =
      std::make_shared<TracedRequest>(backends_, function.name(), call, std::move(traced));
  request->recipe.outlive_call();
  request->recipe.options.is_warm_up = true;
  request->recipe.options.reason = {
      Cause::shape, "this shape is hot, so it gets its own kernel in the background"};

  struct Job {
    std::shared_ptr<FunctionState> function;  ///< It holds the engine, and so goes last.
    std::shared_ptr<Trial> trial;
    Executable general;
    std::shared_ptr<TracedRequest> request;
  };
  Job job{function.shared_from_this(), known.trial, known.executable, std::move(request)};
  WarmUpQueue::Words words{
      0};  // No function has that ID, so no caller waits for this, or hears of its failure.
  words.insert(words.end(), signature.words().begin(), signature.words().end());
  warm_ups_.get().add(words, [this, job = std::move(job)] {
    if (cache_.reporter().on_compile() != OnCompile::allow) return;
    const Obtained own = cache_.obtain(job.request->recipe);
    cache_.memory().assign(own.key, job.function->index());
    job.trial->offer({own.key, job.general.with_own_kernel(own.object)});
  });
}

void Dispatcher::end_trial(FunctionState& function, const SignatureKey& signature,
                           const TracedSignature& known) {
  const Trial::Candidate* const own = known.trial->winner();
  auto settled = std::make_unique<TracedSignature>(
      signature, own != nullptr ? own->key : known.entry(), known.graph,
      own != nullptr ? own->executable : known.executable);
  const auto [size, shared] = settled->bytes();
  // After a `clear`, the signature may be gone, or be that of a later trace.
  cache_.memory().link(std::move(settled), function.index(), size, shared,
                       [&](const Signature* present) {
                         return present != nullptr &&
                                static_cast<const TracedSignature*>(present)->trial == known.trial;
                       });
}

}  // namespace jitkeep
