// What jitkeep-mlir does. For one thread only.
#pragma once

#include <string>

#include "jit/graph/graph.h"
#include "jit/kernel_image.h"
#include "jit/mlir_image.h"
#include "support/system/cpu.h"

namespace jitkeep::codegen {

struct Compiled {
  KernelImage image;
  std::string mlir;  ///< Before any lowering.
};

/// The same graph and target always give the same bytes.
Compiled compile(const Graph& graph, const CpuTarget& target);

/// A user's module. Diagnostics call it `name`.
MlirImage compile(const std::string& name, const std::string& code, const CpuTarget& target);

std::string disassemble(const KernelImage& image);

}  // namespace jitkeep::codegen
