#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include <jitkeep/detail/function.h>
#include <jitkeep/stats.h>

#include "cache/diagnostics/output/access_log.h"
#include "cache/memory/memory_tier.h"
#include "runtime/compilers/compilers.h"
#include "runtime/cpu/code_arena.h"
#include "runtime/cpu/scratch_pool.h"
#include "runtime/cuda/device_tiers.h"
#include "runtime/cuda/source/lookup_index.h"
#include "runtime/limit_monitor.h"
#include "runtime/settings.h"
#include "runtime/supply/loader.h"
#include "runtime/traced/function_state.h"
#include "runtime/traced/traced_signature.h"
#include "runtime/traced/warm_up_queue.h"

namespace jitkeep {

struct TracedRequest;

/// What a Runtime is a handle to. Thread-safe.
class Engine {
 public:
  explicit Engine(const Config& config);

  static std::shared_ptr<Engine> make(const Config& config);

  static Engine& default_engine() {
    static constinit NoDestructor<Engine> engine;
    return engine.get([] { return new Engine(Config()); });
  }

  void call(FunctionState& function, const detail::Call& call);

  // In engine_warm_up.cpp.
  bool try_call(FunctionState& function, const detail::Call& call);
  WarmUp warm_up(FunctionState& function, const detail::Call& call);
  bool is_ready(FunctionState& function, const detail::Call& call);
  KernelPin pin(FunctionState& function, const detail::Call& call);

  /// The other ways in. Gives the object that the signature leads to; or if it is new, the one that
  /// `make_recipe()` describes.
  template <class Object>
  std::shared_ptr<const Object> obtain(SignatureOwner& owner, const SignatureKey& signature,
                                       const auto& make_recipe) {
    std::shared_ptr<const CachedObject> object = follow(signature);
    if (!object) {
      auto recipe = make_recipe();
      object = supply_and_link(owner, signature, recipe);
    }
    return std::static_pointer_cast<const Object>(std::move(object));
  }

  /// For a request that no signature will lead to.
  Loader::Obtained supply(SignatureOwner& owner, Recipe& recipe);

  // The steps of `obtain`, for a way in with signatures of its own kind.
  Loader::Obtained supply(Recipe& recipe);
  void record(const Digest& key) {
    if (recording_) [[unlikely]]
      write_access(key);
  }

  KernelPin hold(const SignatureOwner& owner, const Recipe::Loaded& entry);

  // In engine_control.cpp.
  Stats stats();
  void clear();
  void configure(const Config& changes);
  store::Status handle_command(const store::Command& command);

  TraceHistory& trace_history() { return trace_history_; }
  LimitMonitor& limit_monitor() { return limit_monitor_; }
  Loader& loader() { return loader_; }
  MissReporter& reporter() { return loader_.reporter(); }

  // For recipes. The settings are those that it started with.
  const Settings& settings() const { return settings_; }
  CodeArena& arena() { return arena_; }
  gpu::DeviceTiers& devices() { return devices_; }
  gpu::LookupIndex& lookups() { return lookups_; }
  MemoryTier& memory() { return memory_; }
  Compilers& compilers() { return compilers_; }

 private:
  using Use = std::function<void(const Recipe::Loaded& kernel, const Executable& installed)>;

  bool call_if_known(FunctionState& function, const detail::Call& call,
                     const SignatureKey& signature);
  bool call_unpinned(FunctionState& function, const detail::Call& call,
                     const SignatureKey& signature);
  void verify(FunctionState& function, const detail::Call& call, const Digest& kernel,
              const Captures& captures);
  void call_with_new_signature(FunctionState& function, const detail::Call& call,
                               const SignatureKey& signature);
  /// Recalls the signature's trace, or else traces it.
  std::unique_ptr<TracedRequest> trace_or_recall(const FunctionState& function,
                                                 const detail::Call& call,
                                                 const SignatureKey& signature);
  std::unique_ptr<TracedRequest> trace(const FunctionState& function, const detail::Call& call);
  Captures keep_captures(FunctionState& function, const SignatureKey& signature,
                         TracedRequest& request);
  /// Gets the kernel, unless it is `at_hand`, and calls `use` before the tier has the signature.
  void install(FunctionState& function, const SignatureKey& signature, TracedRequest& request,
               const Use& use, std::optional<Recipe::Loaded> at_hand = std::nullopt);
  WarmUp install_later(FunctionState& function, const SignatureKey& signature,
                       std::shared_ptr<TracedRequest> request);
  void run(const Executable& executable, const FunctionState& function, const detail::Call& call);
  void invoke(const Executable& executable, const FunctionState& function,
              const detail::Call& call);
  std::shared_ptr<const CachedObject> follow(const SignatureKey& signature);
  std::shared_ptr<const CachedObject> supply_and_link(SignatureOwner& owner,
                                                      const SignatureKey& signature,
                                                      Recipe& recipe);
  /// Unlike `clear`, it lets no function's answer change.
  void trim();
  void write_access(const Digest& key);

  // Each member outlives the later ones, which use it.
  const Settings settings_;
  const bool recording_;
  const bool calls_back_;  ///< Any call may run the user's code.
  PerProcess<AccessLog> access_log_;
  CodeArena arena_;
  gpu::DeviceTiers devices_;
  gpu::LookupIndex lookups_;
  MemoryTier memory_;
  TraceHistory trace_history_{memory_};
  ScratchPool scratch_;
  KernelHost host_;
  std::atomic<std::uint64_t> traces_ = 0;
  TimeTally trace_time_;
  Compilers compilers_;
  LimitMonitor limit_monitor_;
  Loader loader_;
  PerProcess<WarmUpQueue> warm_ups_;
};

inline Engine& engine_or_default(const std::shared_ptr<Engine>& engine) {
  return engine ? *engine : Engine::default_engine();
}

}  // namespace jitkeep
