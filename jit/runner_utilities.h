// The functions that mlir-runner lends to a module: printing, clocks and comparisons. Tests match
// their output with FileCheck, so it has MLIR's layout to the space.
#pragma once

#include <string_view>

namespace jitkeep {

/// MLIR puts this before the name of a function that has `llvm.emit_c_interface`.
inline constexpr std::string_view kCInterfacePrefix = "_mlir_ciface_";

/// Whether it is one that takes arrays, which it only reads.
inline bool is_array_utility(std::string_view name) {
  return name.starts_with("printMemref") || name.starts_with("verifyMemRef");
}

/// Null if there is none of that name.
void* runner_utility(std::string_view symbol);

}  // namespace jitkeep
