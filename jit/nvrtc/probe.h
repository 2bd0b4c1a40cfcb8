// Asks NVRTC for the parameter types that nothing else tells; see jit/cuda/kernel_types.h.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "jit/cuda/cuda_image.h"
#include "jit/cuda/headers.h"
#include "jit/worker/protocol.h"

namespace jitkeep::nvrtc {

/// Lowers the name expressions of some code, or throws an Error with NVRTC's log.
using Lower = std::function<std::vector<CudaImage::LoweredName>(
    const std::string& code, const std::vector<std::string>& name_expressions)>;

/// Adds to the image's lowered names. Most sources need none, and then `lower` is not called.
void add_probes(CudaImage& image, const worker::CudaSource& source, const SeenHeaders& headers,
                const Lower& lower);

}  // namespace jitkeep::nvrtc
