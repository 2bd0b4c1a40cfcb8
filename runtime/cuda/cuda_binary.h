#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cache/recipe.h"
#include "jit/cuda/cuda_image.h"
#include "jit/cuda/parameter.h"

namespace jitkeep::gpu {

class DeviceTiers;

/// A cubin as an entry of the host's tier. Its modules leave the device tiers when it goes, because
/// the driver keeps host memory for each.
class CudaBinary final : public CachedObject {
 public:
  /// What is known of a user's source, and not needed of a traced function.
  struct OfSource {
    std::shared_ptr<const std::string> lookups;  ///< What finds it by its headers, if it has any.
    std::vector<KernelParameters> parameters;    ///< Of each kernel.
    bool has_variables;
  };

  static std::shared_ptr<const CudaBinary> load(CudaImage image, const Digest& key,
                                                const Reserve& reserve, DeviceTiers& devices,
                                                OfSource of_source = {});

  CudaBinary(CudaImage image, const Digest& key, Charge charge, DeviceTiers& devices,
             OfSource of_source);
  ~CudaBinary() override;

  const CudaImage& image() const { return image_; }
  const Digest& key() const { return key_; }

  std::string_view lookups() const;
  const KernelParameters& parameters(std::size_t kernel) const {
    return of_source_.parameters[kernel];
  }
  bool has_variables() const { return of_source_.has_variables; }

 private:
  CudaImage image_;
  Digest key_;
  DeviceTiers& devices_;
  OfSource of_source_;
};

}  // namespace jitkeep::gpu
