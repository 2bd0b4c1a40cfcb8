#pragma once

#include <span>
#include <vector>

#include <jitkeep/mlir.h>

#include "jit/kernel_convention.h"
#include "jit/mlir_image.h"
#include "runtime/mlir/globals.h"

namespace jitkeep {

/// Checks the arguments against the module's function at `position`, and runs it.
std::vector<Array> call_mlir(KernelEntry entry, std::size_t position,
                             const MlirImage::Function& function, MlirGlobals& globals,
                             std::span<const detail::MlirArgument> arguments);

}  // namespace jitkeep
