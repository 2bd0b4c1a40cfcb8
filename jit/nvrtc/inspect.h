// What the runtime needs to know of NVRTC's output, and NVRTC does not say.
#pragma once

#include <string_view>
#include <vector>

#include "jit/cuda/cuda_image.h"

namespace jitkeep::nvrtc {

std::vector<CudaImage::Kernel> kernels_in(std::string_view ptx);

}  // namespace jitkeep::nvrtc
