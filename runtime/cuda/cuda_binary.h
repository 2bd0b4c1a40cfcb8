#pragma once

#include <memory>
#include <string>

#include "cache/memory_tier.h"
#include "jit/cuda/cuda_image.h"

namespace jitkeep::gpu {

class DeviceTiers;

/// A cubin as an entry of the host's tier. Its modules leave the device tiers when it goes, because
/// the driver keeps host memory for each.
class CudaBinary final : public Resident {
 public:
  /// `lookups` is what finds it again by its headers, if it has any.
  static std::shared_ptr<const CudaBinary> load(
      ByteView sealed, const Digest& key, MemoryTier& memory, DeviceTiers& devices,
      std::shared_ptr<const std::string> lookups = nullptr);

  CudaBinary(CudaImage image, const Digest& key, Charge charge, DeviceTiers& devices,
             std::shared_ptr<const std::string> lookups);
  ~CudaBinary() override;

  const CudaImage& image() const { return image_; }
  const Digest& key() const { return key_; }

 private:
  CudaImage image_;
  Digest key_;
  DeviceTiers& devices_;
  std::shared_ptr<const std::string> lookups_;
};

}  // namespace jitkeep::gpu
