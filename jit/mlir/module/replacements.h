// Operations of a user's module that MLIR's passes do not lower for us.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace jitkeep::codegen {

/// linalg's softmax, pack and unpack, on tensors.
void decompose_composites(mlir::ModuleOp module);

/// ml_program's globals become memref's. MLIR's own bufferization of them can store a wrong value.
void replace_tensor_globals(mlir::ModuleOp module);

/// A tensor of unknown rank cannot be copied, and MLIR takes an external function to write to it.
void copy_printed_tensors(mlir::ModuleOp module);

/// A strided memref.copy would call kCopyImport, which is slow. One of unknown rank still does.
void replace_copies(mlir::ModuleOp module);

/// MLIR crashes on a memref.expand_shape with two dynamic lengths in one group.
void replace_expansions(mlir::ModuleOp module);

/// What libm lacks.
void replace_math(mlir::ModuleOp module);

/// vector.scan, for which MLIR has patterns but no pass.
void replace_scans(mlir::ModuleOp module);

}  // namespace jitkeep::codegen
