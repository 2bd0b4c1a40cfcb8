// The steps from a user's module to LLVM, in the order that compile.cpp takes them. Each throws
// ErrorCode::compile_failed.
#pragma once

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/mlir/steps.h"
#include "jit/mlir_image.h"

namespace llvm {
class SourceMgr;
}  // namespace llvm

namespace jitkeep::codegen {

/// Goes before the name of each of the user's functions, which may well be `kernel` or `exp`.
inline constexpr std::string_view kUserPrefix = "user.";

/// Takes a condition that must hold, and where the message for its failure starts.
inline constexpr const char* kCheckFunction = "jitkeep.check";

/// Refuses a dialect that the later steps cannot lower.
mlir::OwningOpRef<mlir::ModuleOp> parse_module(llvm::SourceMgr& source, mlir::MLIRContext& context);

/// Describes the public functions, and keeps their tensor arguments from being written. Every
/// function gets kUserPrefix.
std::vector<MlirImage::Function> expose_functions(mlir::ModuleOp module);

/// Whether the module, as it was written, frees memrefs, takes their addresses or returns views.
/// MLIR's deallocation would free those too early, or return a copy.
bool manages_memory(mlir::ModuleOp module);

/// Adds checks of shapes, and turns tensors into memrefs.
void bufferize(mlir::ModuleOp module);

/// Notes which arrays each function may write to.
void mark_written_arrays(mlir::ModuleOp module, std::span<MlirImage::Function> functions);

/// Makes each memref.global constant that is never written, and no other.
void mark_constant_globals(mlir::ModuleOp module);

/// Adds checks of bounds, and lowers to the LLVM dialect. Gives the messages of all the checks.
std::string lower_module(mlir::ModuleOp module, bool manages_memory);

/// Makes the code ask kGlobalImport for each mutable global. The module must have its data layout.
void move_globals(llvm::Module& module);

/// Adds the KernelEntry that MlirImage describes, and the body of kCheckFunction.
void add_dispatcher(llvm::Module& module, std::span<const MlirImage::Function> functions,
                    const std::string& messages);

}  // namespace jitkeep::codegen
