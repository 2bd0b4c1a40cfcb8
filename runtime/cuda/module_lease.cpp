#include "runtime/cuda/module_lease.h"

#include <utility>

#include "runtime/cuda/driver/weak_table.h"

namespace jitkeep::gpu {
namespace {

/// For the whole process, as a context's modules are.
std::shared_ptr<const Digest> instance_of(const CudaBinary& binary, const Context& context) {
  static constinit NoDestructor<WeakTable<Digest>> instances;
  return instances.get().find_or_add(combined(binary.key(), context.serial), next_serial);
}

}  // namespace

ModuleLease::ModuleLease(DeviceTiers& devices, Context& context,
                         std::shared_ptr<const CudaBinary> binary)
    : devices_(devices),
      context_(context.shared_from_this()),
      binary_(std::move(binary)),
      instance_(binary_->has_variables() ? instance_of(*binary_, context) : nullptr),
      entry_(devices.obtain(context, instance_ ? *instance_ : binary_->key(), binary_->image())) {}

// Other leases keep the entry, and the tier can find it for as long as they do.
ModuleLease::~ModuleLease() {
  if (instance_) devices_.forget(*instance_);
}

}  // namespace jitkeep::gpu
