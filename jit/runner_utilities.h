// The functions that mlir-runner lends to a module: printing and clocks. Tests match
// their output with FileCheck, so it has MLIR's layout to the space.
#pragma once

#include <string_view>

namespace jitkeep {

/// MLIR puts this before the name of a function that has `llvm.emit_c_interface`.
inline constexpr std::string_view kCInterfacePrefix = "_mlir_ciface_";

/// Null if there is none of that name.
void* runner_utility(std::string_view symbol);

}  // namespace jitkeep
