#include "runtime/cuda/module_table.h"

#include <algorithm>
#include <utility>

#include "runtime/cuda/context.h"

namespace jitkeep::gpu {
namespace {

constinit std::atomic<std::uint64_t> loads = 0;
constinit std::atomic<std::uint64_t> unloads = 0;

std::unique_ptr<Module> load_module(const CudaImage& image) {
  auto module = std::make_unique<Module>();
  module->size = image.device_bytes;
  module->functions.resize(image.kernels.size());
  driver().load_module(&module->handle, image.code.c_str());
  try {
    // The driver may put off loading a function until this, and so may run out of memory here.
    for (std::size_t kernel = 0; kernel < image.kernels.size(); ++kernel) {
      driver().module_function(&module->functions[kernel], module->handle,
                               image.kernels[kernel].symbol.c_str());
    }
  } catch (const Error&) {
    driver().unload_module.attempt(module->handle);
    throw;
  }
  ++loads;
  return module;
}

}  // namespace

std::shared_ptr<const Module> ModuleTable::find(const Digest& binary, Context& context) {
  const std::scoped_lock lock(mutex_);
  const auto slot = slots_.find(binary);
  if (slot == slots_.end()) return nullptr;
  if (auto in_use = slot->second.users.lock()) return in_use;
  if (idle_.erase(binary) > 0) totals_.idle_bytes -= slot->second.module->size;
  return lend(binary, slot->second, context);
}

std::shared_ptr<const Module> ModuleTable::load(const Digest& binary, const CudaImage& image,
                                                Context& context) {
  std::unique_ptr<Module> module = load_module(image);
  const std::scoped_lock lock(mutex_);
  totals_.bytes += module->size;
  Slot& slot = slots_[binary];
  slot.module = std::move(module);
  return lend(binary, slot, context);
}

void ModuleTable::unload_idle() {
  std::vector<std::unique_ptr<Module>> batch;
  {
    const std::scoped_lock lock(mutex_);
    for (const Digest& binary : std::exchange(idle_, {})) {
      batch.push_back(std::move(slots_.extract(binary).mapped().module));
    }
    totals_.bytes -= std::exchange(totals_.idle_bytes, {});
  }
  // A failure means that the context is broken, and then nothing runs in it any more.
  if (std::ranges::any_of(batch, [](const auto& module) { return module->was_pinned.load(); })) {
    driver().synchronize_context.attempt();
  }
  for (const auto& module : batch) driver().unload_module.attempt(module->handle);
  unloads += batch.size();
}

ModuleTable::Totals ModuleTable::totals() {
  const std::scoped_lock lock(mutex_);
  totals_.idle = idle_.size();
  return totals_;
}

std::uint64_t ModuleTable::loads_in_process() { return loads; }
std::uint64_t ModuleTable::unloads_in_process() { return unloads; }

std::shared_ptr<const Module> ModuleTable::lend(const Digest& binary, Slot& slot,
                                                Context& context) {
  // The deleter outlives its call for as long as `users` does, and must not keep the context then.
  std::shared_ptr<const Module> lent(
      slot.module.get(), [binary, loan = slot.loan = ++loans_,
                          owner = context.shared_from_this()](const Module* /*module*/) mutable {
        std::exchange(owner, nullptr)->modules.take_back(binary, loan);
      });
  slot.users = lent;
  return lent;
}

void ModuleTable::take_back(const Digest& binary, std::uint64_t loan) {
  const std::scoped_lock lock(mutex_);
  const auto slot = slots_.find(binary);
  if (slot == slots_.end() || slot->second.loan != loan) return;
  idle_.insert(binary);
  totals_.idle_bytes += slot->second.module->size;
}

}  // namespace jitkeep::gpu
