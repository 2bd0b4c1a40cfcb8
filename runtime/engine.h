#pragma once

#include <atomic>
#include <memory>

#include <jitkeep/detail/function.h>
#include <jitkeep/stats.h>

#include "cache/memory_tier.h"
#include "cache/single_flight.h"
#include "runtime/code_arena.h"
#include "runtime/function_state.h"
#include "runtime/kernel_source.h"
#include "runtime/scratch_pool.h"
#include "runtime/settings.h"
#include "runtime/signature.h"

namespace jitkeep {

/// What a Runtime is a handle to. Thread-safe.
class Engine {
 public:
  explicit Engine(const Config& config);

  /// Made on first use and never destroyed, so it serves static destructors and threads that are
  /// still running at exit.
  static Engine& default_engine() {
    static auto* const engine = new Engine(Config());
    return *engine;
  }

  void call(FunctionState& function, const detail::Call& call);

  /// Drops the signatures of a function that is being destroyed.
  void forget(FunctionState& function) { memory_.unlink_all(function.signatures); }

  Stats stats();
  void clear();

 private:
  void call_with_new_signature(FunctionState& function, const detail::Call& call,
                               const ShortcutKey& signature);
  std::shared_ptr<const CpuKernel> find_or_supply(const KernelRequest& request);
  inline void run(const Signature& signature, const FunctionState& function,
                  const detail::Call& call);

  // Each member outlives the later ones, which use it.
  const Settings settings_;
  CodeArena arena_;
  MemoryTier memory_;
  ScratchPool scratch_;
  SingleFlight<std::shared_ptr<const CpuKernel>> flights_;
  std::atomic<std::uint64_t> traces_ = 0;
  std::atomic<std::uint64_t> joined_flights_ = 0;
  TimeTally trace_time_;
  KernelSource source_;
};

}  // namespace jitkeep
