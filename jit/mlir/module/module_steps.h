// The steps from a user's module to LLVM, in the order that compile.cpp takes them. Each throws
// ErrorCode::compile_failed.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/mlir/steps.h"
#include "jit/mlir_image.h"

namespace jitkeep::codegen {

/// Goes before the name of each of the user's functions, which may well be `kernel` or `exp`.
inline constexpr std::string_view kUserPrefix = "user.";

/// Takes a condition that must hold, and where the message for its failure starts.
inline constexpr const char* kCheckFunction = "jitkeep.check";

/// Makes known the dialects that a user may write, and what lowering them needs.
void register_source_dialects(mlir::MLIRContext& context);

/// Describes the public functions, and keeps their tensor arguments from being written. Every
/// function gets kUserPrefix.
std::vector<MlirImage::Function> expose_functions(mlir::ModuleOp module);

/// Adds checks of shapes, and turns tensors into memrefs.
void bufferize(mlir::ModuleOp module);

/// Notes which arrays each function may write to.
void mark_written_arrays(mlir::ModuleOp module, std::span<MlirImage::Function> functions);

/// Adds checks of bounds, and lowers to the LLVM dialect. Gives the messages of all the checks.
std::string lower_module(mlir::ModuleOp module);

/// Adds the KernelEntry that MlirImage describes, and the body of kCheckFunction.
void add_dispatcher(llvm::Module& module, std::span<const MlirImage::Function> functions,
                    const std::string& messages);

}  // namespace jitkeep::codegen
