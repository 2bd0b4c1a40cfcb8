#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <jitkeep/stats.h>

#include "cache/listener.h"
#include "cache/memory/memory_tier.h"
#include "jit/cuda/cuda_image.h"
#include "support/process/fork_safety.h"

namespace jitkeep::gpu {

class Context;
struct Module;

/// A module as an entry of a device's tier.
struct DeviceEntry final : CachedObject {
  DeviceEntry(Charge charge, std::shared_ptr<const Module> loaded)
      : CachedObject(std::move(charge)), module(std::move(loaded)) {}

  std::shared_ptr<const Module> module;
};

/// The code that one runtime keeps loaded: a tier for each device. Thread-safe.
///
/// Evicting only lets go of a module. Unloading can stall the device, so it is done in batches, and
/// only beside a load, which stalls too, or in `clear`. A launch of loaded code never unloads.
class DeviceTiers final : public CacheListener {
 public:
  /// The policy's history is host memory, which each CudaBinary's charge has room for.
  DeviceTiers(MemoryTier::Options options, std::optional<double> limit_in_percent)
      : options_(std::move(options)), percent_(limit_in_percent) {
    options_.charges_history = false;
  }
  ~DeviceTiers() override { trim(); }

  /// The context must be entered. Loads the image, unless the context has a module under `name`.
  std::shared_ptr<const DeviceEntry> obtain(Context& context, const Digest& name,
                                            const CudaImage& image);

  /// Lets go of the modules under that name. It does not call the driver.
  void forget(const Digest& name);

  /// Lets go of all, and unloads what is idle in the contexts that can be reached from this
  /// thread. The others do so with their next call.
  void trim() override;

  /// Lets go of what no longer fits. It does not call the driver.
  void configure(const Config& changes) override;
  void add_totals(Stats& stats) override;

 private:
  struct Device {
    explicit Device(const MemoryTier::Options& options) : tier(options) {}

    MemoryTier tier;
    std::vector<std::shared_ptr<Context>> contexts;  ///< That it may have entries in.
  };

  void resolve_limit() REQUIRES(mutex_);
  MemoryTier& tier_for(Context& context);
  static Charge make_room(MemoryTier& tier, ByteCount size);
  static std::shared_ptr<const Module> load(Context& context, const Digest& name,
                                            const CudaImage& image, MemoryTier& tier);

  Mutex mutex_;
  MemoryTier::Options options_ GUARDED_BY(mutex_);
  /// Until the program uses a GPU. After asking the driver, a forked child could not.
  std::optional<double> percent_ GUARDED_BY(mutex_);
  std::map<int, Device> devices_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep::gpu
