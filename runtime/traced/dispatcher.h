#pragma once

#include "cache/tiered_cache.h"
#include "runtime/compilers/backends.h"
#include "runtime/traced/function_state.h"
#include "runtime/traced/general/kernel_selector.h"
#include "runtime/traced/traced_signature.h"
#include "runtime/traced/warm_up_queue.h"

namespace jitkeep {

struct TracedRequest;

/// Takes each call of a jitted function to its kernel, and runs that. Thread-safe.
class Dispatcher final : public CacheListener {
 public:
  Dispatcher(TieredCache& cache, Backends& backends);

  void call(FunctionState& function, const detail::Call& call);

  // In warm_up.cpp.
  bool try_call(FunctionState& function, const detail::Call& call);
  WarmUp warm_up(FunctionState& function, const detail::Call& call);
  bool is_ready(FunctionState& function, const detail::Call& call);
  KernelPin pin(FunctionState& function, const detail::Call& call);

  KernelSelector& selector() { return selector_; }
  TraceHistory& history() { return history_; }
  void add_totals(Stats& stats) override;

 private:
  bool call_if_known(FunctionState& function, const detail::Call& call,
                     const SignatureKey& signature);
  bool call_unguarded(FunctionState& function, const detail::Call& call,
                      const SignatureKey& signature);
  void call_with_new_signature(FunctionState& function, const detail::Call& call,
                               const SignatureKey& signature);

  std::unique_ptr<TracedRequest> trace_or_recall(const FunctionState& function,
                                                 const detail::Call& call,
                                                 const SignatureKey& signature);
  std::unique_ptr<TracedRequest> trace(const FunctionState& function, const detail::Call& call);
  void keep_captures(FunctionState& function, const SignatureKey& signature,
                     TracedRequest& request);
  /// After `keep_captures`.
  static std::unique_ptr<TracedSignature> prepare(const SignatureKey& signature,
                                                  const TracedRequest& request,
                                                  Selection selection);
  void install(FunctionState& function, const SignatureKey& signature, const TracedRequest& request,
               std::unique_ptr<TracedSignature> prepared,
               const MemoryTier::Replaces& replaces = MemoryTier::is_absent);
  WarmUp start_warm_up(FunctionState& function, const detail::Call& call,
                       const SignatureKey& signature);
  void load_on_gpu(const SignatureKey& signature);
  WarmUp install_later(FunctionState& function, const SignatureKey& signature,
                       std::shared_ptr<TracedRequest> request);

  // In hot_shapes.cpp.
  /// Says whether `advance_trial` is due, which must wait until the ReadGuard has gone.
  bool run_on_trial(const TracedSignature& known, const FunctionState& function,
                    const detail::Call& call);
  void advance_trial(FunctionState& function, const detail::Call& call,
                     const SignatureKey& signature, const TracedSignature& known);
  void compile_own_later(FunctionState& function, const detail::Call& call,
                         const SignatureKey& signature, const TracedSignature& known);
  void end_trial(FunctionState& function, const SignatureKey& signature,
                 const TracedSignature& known);

  void run(const Executable& executable, const FunctionState& function, const detail::Call& call);
  void invoke(const Executable& executable, const FunctionState& function,
              const detail::Call& call);
  void verify(FunctionState& function, const detail::Call& call, const TracedSignature& known);

  TieredCache& cache_;
  Backends& backends_;
  const bool calls_back_;  ///< Any call may run the user's code.
  TraceHistory history_;
  KernelSelector selector_;
  ScratchPool scratch_;
  KernelHost host_;
  std::atomic<std::uint64_t> traces_ = 0;
  TotalDuration trace_time_;
  PerProcess<WarmUpQueue> warm_ups_;
};

}  // namespace jitkeep
