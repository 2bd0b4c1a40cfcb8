#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "jit/cuda/cuda_image.h"
#include "runtime/cuda/driver/driver.h"
#include "support/encoding/digest.h"
#include "support/process/fork_safety.h"

namespace jitkeep::gpu {

class Context;

/// A binary, loaded into one context.
struct Module {
  CUmod_st* handle = nullptr;
  std::vector<CUfunc_st*> functions;  ///< One for each of the image's kernels.
  ByteCount size;
  /// Its handles were given out, so it may have launches that no event of ours follows.
  mutable std::atomic<bool> was_pinned = false;
  /// Another library has its handles, and may use them at any time.
  mutable std::atomic<bool> is_permanent = false;
};

/// The modules of one context, one for each binary or instance of one. Thread-safe.
///
/// A module is idle when no tier, launch, graph or pin holds it. Letting go of it calls no driver:
/// it stays loaded, and can be found again, until it is unloaded.
class ModuleTable {
 public:
  struct Totals {
    ByteCount bytes;
    std::size_t idle = 0;
    ByteCount idle_bytes;
  };

  /// Hold it from looking for a module until that is loaded.
  PlainMutex& loading() { return loading_; }

  /// Null unless it is loaded. The table must be that of `context`.
  std::shared_ptr<const Module> find(const Digest& binary, Context& context);

  /// It must not be loaded. Throws ErrorCode::gpu_out_of_memory if that is the cause.
  std::shared_ptr<const Module> load(const Digest& binary, const CudaImage& image,
                                     Context& context);

  /// Takes over one that another library has loaded. It cannot be found.
  std::shared_ptr<const Module> adopt(CUmod_st* handle, ByteCount size, Context& context);

  /// Says whether it did.
  bool unload_one_idle();

  /// Does not call the driver.
  Totals totals();

  // In the whole process.
  static inline std::atomic<std::uint64_t> loads = 0;
  static inline std::atomic<std::uint64_t> unloads = 0;

 private:
  struct Slot {
    std::unique_ptr<Module> module;
    std::weak_ptr<const Module> users;
    std::uint64_t generation = 0;  ///< The latest. An earlier one may still be ending.
  };

  std::shared_ptr<const Module> add(const Digest& binary, std::unique_ptr<Module> module,
                                    Context& context);
  std::shared_ptr<const Module> share(const Digest& binary, Slot& slot, Context& context)
      REQUIRES(mutex_);
  std::unique_ptr<Module> take_idle();
  void mark_idle(const Digest& binary, std::uint64_t generation);

  PlainMutex loading_;
  Mutex mutex_;  ///< Never held across a call of the driver.
  std::unordered_map<Digest, Slot> slots_ GUARDED_BY(mutex_);
  std::unordered_set<Digest> idle_ GUARDED_BY(mutex_);
  /// By the driver, during a capture that we could not see.
  std::vector<std::unique_ptr<Module>> refused_ GUARDED_BY(mutex_);
  Totals totals_ GUARDED_BY(mutex_);
  std::uint64_t generations_ GUARDED_BY(mutex_) = 0;
};

}  // namespace jitkeep::gpu
