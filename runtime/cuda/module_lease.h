#pragma once

#include <memory>

#include "runtime/cuda/cuda_binary.h"
#include "runtime/cuda/device_tiers.h"
#include "runtime/cuda/driver/context.h"
#include "support/non_copyable.h"

namespace jitkeep::gpu {

/// Keeps a binary loaded in one context, and charged to both tiers, whatever they evict.
///
/// A module with variables is shared only by leases that overlap. A later one gets a new module,
/// and never the values that an idle one may or may not still have.
class ModuleLease : NonCopyable {
 public:
  /// The context must be entered.
  ModuleLease(DeviceTiers& devices, Context& context, std::shared_ptr<const CudaBinary> binary);
  ~ModuleLease();

  const Context& context() const { return *context_; }
  const CudaBinary& binary() const { return *binary_; }
  const std::shared_ptr<const Module>& module() const { return entry_->module; }

 private:
  DeviceTiers& devices_;
  std::shared_ptr<const Context> context_;
  std::shared_ptr<const CudaBinary> binary_;
  std::shared_ptr<const Digest> instance_;  ///< Its module's key, if that has variables.
  std::shared_ptr<const DeviceEntry> entry_;
};

}  // namespace jitkeep::gpu
