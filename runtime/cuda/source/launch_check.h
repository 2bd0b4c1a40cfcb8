#pragma once

#include <span>

#include "jit/cuda/cuda_image.h"
#include "jit/cuda/parameter.h"
#include "jit/worker/protocol.h"

namespace jitkeep::gpu {

/// Throws ErrorCode::invalid_argument unless the arguments fit. The error names the parameter as
/// the source declares it, and holds no argument's value.
void check_launch(std::span<const detail::KernelArgument> arguments,
                  const CudaImage::Kernel& kernel, const KernelParameters& parameters,
                  const worker::CudaSource& source);

}  // namespace jitkeep::gpu
