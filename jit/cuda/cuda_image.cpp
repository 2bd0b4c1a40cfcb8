#include "jit/cuda/cuda_image.h"

#include "support/fail.h"

namespace jitkeep {

std::string format_cuda_version(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

CudaImage open_cuda_image(ByteView sealed) {
  auto image = unseal_record<CudaImage>(sealed);
  for (const CudaImage::Launch& launch : image.launches) {
    if (launch.kernel >= image.kernels.size() ||
        launch.operands.size() != image.kernels[launch.kernel].parameter_sizes.size()) {
      fail(ErrorCode::corrupt_data, "a launch does not fit the image's kernels");
    }
  }
  return image;
}

}  // namespace jitkeep
