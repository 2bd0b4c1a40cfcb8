#include "runtime/cuda/driver/module_table.h"

#include <utility>

#include "runtime/cuda/driver/context.h"
#include "support/fail.h"

namespace jitkeep::gpu {
namespace {

/// The likeliest cause is a toolkit that is newer than the driver, which the driver does not say.
[[noreturn]] void fail_to_load(const CudaImage& image, Status status) {
  int version = 0;
  driver().version(&version);
  if (status == Status::out_of_memory || version >= image.cuda_version)
    fail_in_driver("cuModuleLoadData", status);
  fail(ErrorCode::gpu_failed,
       "the driver is for CUDA {}, and cannot load the code of NVRTC {} (error {}); update it, or "
       "set JITKEEP_CUDA_DIR to an older toolkit",
       format_cuda_version(version), format_cuda_version(image.cuda_version),
       static_cast<int>(status));
}

std::unique_ptr<Module> load_module(const CudaImage& image) {
  auto module = std::make_unique<Module>();
  module->size = image.device_bytes;
  module->functions.resize(image.kernels.size());
  const Status status = driver().load_module.attempt(&module->handle, image.code.c_str());
  if (status != Status::success) fail_to_load(image, status);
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
  return module;
}

}  // namespace

std::shared_ptr<const Module> ModuleTable::find(const Digest& binary, Context& context) {
  const MutexLock lock(mutex_);
  const auto slot = slots_.find(binary);
  if (slot == slots_.end()) return nullptr;
  if (auto in_use = slot->second.users.lock()) return in_use;
  if (idle_.erase(binary) > 0) totals_.idle_bytes -= slot->second.module->size;
  return share(binary, slot->second, context);
}

std::shared_ptr<const Module> ModuleTable::load(const Digest& binary, const CudaImage& image,
                                                Context& context) {
  if (!can_load_during_capture() && context.captures.is_any_under_way()) {
    fail(ErrorCode::gpu_failed,
         "a driver before CUDA 12.3 cannot load it during a graph capture; pin it before that");
  }
  return add(binary, load_module(image), context);
}

std::shared_ptr<const Module> ModuleTable::adopt(CUmod_st* handle, ByteCount size,
                                                 Context& context) {
  auto module = std::make_unique<Module>();
  module->handle = handle;
  module->size = size;
  return add(next_serial(), std::move(module), context);
}

std::shared_ptr<const Module> ModuleTable::add(const Digest& binary, std::unique_ptr<Module> module,
                                               Context& context) {
  const MutexLock lock(mutex_);
  ++loads;
  totals_.bytes += module->size;
  Slot& slot = slots_[binary];
  slot.module = std::move(module);
  return share(binary, slot, context);
}

bool ModuleTable::unload_one_idle() {
  std::unique_ptr<Module> module = take_idle();
  if (!module) return false;
  Status status = module->was_pinned ? driver().synchronize_context.attempt() : Status::success;
  if (!is_about_capture(status)) status = driver().unload_module.attempt(module->handle);

  // Any other failure means that the context is broken, and then nothing runs in it any more.
  const MutexLock lock(mutex_);
  if (is_about_capture(status)) {
    refused_.push_back(std::move(module));
    return false;
  }
  totals_.bytes -= module->size;
  totals_.idle_bytes -= module->size;
  ++unloads;
  return true;
}

std::unique_ptr<Module> ModuleTable::take_idle() {
  const MutexLock lock(mutex_);
  std::unique_ptr<Module> module;
  if (!refused_.empty()) {
    module = std::move(refused_.back());
    refused_.pop_back();
  } else if (!idle_.empty()) {
    module = std::move(slots_.extract(idle_.extract(idle_.begin()).value()).mapped().module);
  }
  return module;
}

ModuleTable::Totals ModuleTable::totals() {
  const MutexLock lock(mutex_);
  totals_.idle = idle_.size() + refused_.size();
  return totals_;
}

std::shared_ptr<const Module> ModuleTable::share(const Digest& binary, Slot& slot,
                                                 Context& context) {
  // The deleter outlives its call for as long as `users` does, and must not keep the context then.
  std::shared_ptr<const Module> shared(
      slot.module.get(), [binary, generation = slot.generation = ++generations_,
                          owner = context.shared_from_this()](const Module* /*module*/) mutable {
        std::exchange(owner, nullptr)->modules.mark_idle(binary, generation);
      });
  slot.users = shared;
  return shared;
}

void ModuleTable::mark_idle(const Digest& binary, std::uint64_t generation) {
  const MutexLock lock(mutex_);
  const auto slot = slots_.find(binary);
  if (slot == slots_.end() || slot->second.generation != generation ||
      slot->second.module->is_permanent)
    return;
  idle_.insert(binary);
  totals_.idle_bytes += slot->second.module->size;
}

}  // namespace jitkeep::gpu
