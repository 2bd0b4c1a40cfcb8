// Operations of a user's module that MLIR's passes do not lower for us.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace jitkeep::codegen {

/// linalg's softmax, pack and unpack, on tensors.
void decompose_composites(mlir::ModuleOp module);

/// A strided memref.copy would call into MLIR's runtime library.
void replace_copies(mlir::ModuleOp module);

/// MLIR crashes on a memref.expand_shape with two dynamic lengths in one group.
void replace_expansions(mlir::ModuleOp module);

/// What libm lacks.
void replace_math(mlir::ModuleOp module);

}  // namespace jitkeep::codegen
