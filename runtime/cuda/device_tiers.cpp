#include "runtime/cuda/device_tiers.h"

#include <algorithm>
#include <utility>

#include "runtime/cuda/driver/context.h"

namespace jitkeep::gpu {
namespace {

/// So many idle modules are unloaded even if the device has room, as they take host memory too.
constexpr std::size_t kBatch = 16;

Digest entry_key(const Digest& name, const Context& context) {
  return combined(name, context.serial);
}

}  // namespace

std::shared_ptr<const DeviceEntry> DeviceTiers::obtain(Context& context, const Digest& name,
                                                       const CudaImage& image) {
  MemoryTier& tier = tier_for(context);
  const Digest key = entry_key(name, context);
  const auto find = [&] { return std::static_pointer_cast<const DeviceEntry>(tier.find(key)); };
  if (auto entry = find()) return entry;

  const MutexLock lock(context.modules.loading());
  if (auto entry = find()) return entry;
  const Stopwatch loading;
  std::shared_ptr<const Module> module = context.modules.find(name, context);
  Charge charge = make_room(tier, image.device_bytes);
  if (!module) module = load(context, name, image, tier);
  auto entry = std::make_shared<const DeviceEntry>(std::move(charge), std::move(module));
  tier.insert(key, entry, loading.elapsed());
  return entry;
}

/// A full tier evicts an eighth more than it must, so that unloads come in batches.
Charge DeviceTiers::make_room(MemoryTier& tier, ByteCount size) {
  const ByteCount limit = tier.limit();
  if (size <= limit && tier.used() + size > limit) tier.charge(std::min(size + limit / 8, limit));
  return tier.charge(size);
}

std::shared_ptr<const Module> DeviceTiers::load(Context& context, const Digest& name,
                                                const CudaImage& image, MemoryTier& tier) {
  context.collect();
  const ModuleTable::Totals modules = context.modules.totals();
  if (modules.idle >= kBatch ||
      (modules.idle > 0 && tier.used() + modules.idle_bytes > tier.limit())) {
    context.unload_idle_modules();
  }
  try {
    return context.modules.load(name, image, context);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::gpu_out_of_memory) throw;
  }
  tier.clear();
  context.release_everything_idle();
  return context.modules.load(name, image, context);
}

MemoryTier& DeviceTiers::tier_for(Context& context) {
  const MutexLock lock(mutex_);
  resolve_limit();
  auto& [tier, contexts] = devices_.try_emplace(context.identity.device, options_).first->second;
  if (std::ranges::count(contexts, &context, &std::shared_ptr<Context>::get) == 0) {
    // The modules of the contexts that live on are still loaded, and will be found again.
    if (std::erase_if(contexts, [](const auto& earlier) { return earlier->is_retired(); }) > 0)
      tier.clear();
    contexts.push_back(context.shared_from_this());
  }
  return tier;
}

void DeviceTiers::forget(const Digest& name) {
  const MutexLock lock(mutex_);
  for (auto& [number, device] : devices_) {
    for (const auto& context : device.contexts) device.tier.erase(entry_key(name, *context));
  }
}

void DeviceTiers::trim() {
  {
    const MutexLock lock(mutex_);
    for (auto& [number, device] : devices_) device.tier.clear();
  }
  for (const std::shared_ptr<Context>& context : known_contexts()) {
    context->request_trim();
    if_alive(*context, [&] { context->catch_up(); });
  }
}

void DeviceTiers::configure(const Config& changes) {
  const MutexLock lock(mutex_);
  if (changes.device_limit || changes.device_limit_percent) {
    options_.limits.bytes = {changes.device_limit.value_or(0)};
    percent_ = changes.device_limit ? std::nullopt : changes.device_limit_percent;
    resolve_limit();
  }
  if (changes.policy) options_.policy = *changes.policy;
  for (auto& [number, device] : devices_) {
    device.tier.set_limits(options_.limits);
    if (changes.policy) device.tier.set_policy(*changes.policy);
  }
}

void DeviceTiers::resolve_limit() {
  if (!percent_ || !driver_is_loaded()) return;
  options_.limits.bytes = {
      static_cast<std::uint64_t>(static_cast<double>(smallest_memory().value) * *percent_ / 100)};
  percent_.reset();
}

void DeviceTiers::add_totals(Stats& stats) {
  stats.module_loads = ModuleTable::loads;
  stats.module_unloads = ModuleTable::unloads;
  for (const std::shared_ptr<Context>& context : known_contexts()) {
    stats.module_bytes += context->modules.totals().bytes.value;
    stats.device_array_bytes += context->heap.total().value;
  }
  const MutexLock lock(mutex_);
  resolve_limit();
  stats.device_limit = options_.limits.bytes.value;
  for (auto& [number, device] : devices_) {
    const MemoryTier::Totals totals = device.tier.totals();
    stats.device_entries += totals.entries;
    stats.device_bytes += totals.used.value;
    stats.device_evictions += totals.evictions;
  }
}

}  // namespace jitkeep::gpu
