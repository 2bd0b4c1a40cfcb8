// The steps from a plan to machine code, in the order that compile.cpp takes them. Each throws
// ErrorCode::compile_failed.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "jit/kernel_image.h"
#include "jit/plan/plan.h"
#include "support/system/cpu.h"

namespace llvm {
class Function;
class LLVMContext;
class Module;
}  // namespace llvm

namespace mlir {
class MLIRContext;
class ModuleOp;
}  // namespace mlir

namespace jitkeep::codegen {

inline constexpr const char* kEntrySymbol = "kernel";
/// The attribute of a sum of floats that has its `lane_loops`.
inline constexpr const char* kLaneLoops = "jitkeep.lane_loops";

/// Adds a function that holds the nest as one linalg.generic, or a scatter as loops. It takes each
/// input, then the output, as a flat memref from its lowest element on, and then the nest's
/// symbols. For a counting input it takes the first number.
void emit_linalg(mlir::ModuleOp module, const Nest& nest, const std::string& name,
                 const CpuTarget& target);

/// Turns each linalg.generic into scf loops over vectors.
void vectorize(mlir::ModuleOp module, const CpuTarget& target);

/// Replaces the math operations that have no instruction, keeping them on vectors.
void lower_math(mlir::ModuleOp module, const CpuTarget& target);

/// Loads the dialects that all the steps above and below use.
void load_dialects(mlir::MLIRContext& context);

/// Lowers any module of one context to LLVM. Functions take bare pointers afterwards.
using Lowering = std::function<std::unique_ptr<llvm::Module>(mlir::ModuleOp, llvm::LLVMContext&)>;
Lowering make_lowering(mlir::MLIRContext& context);

/// The module must be all in the LLVM dialect.
std::unique_ptr<llvm::Module> translate_to_llvm(mlir::ModuleOp module, llvm::LLVMContext& context);

/// A KernelEntry with no body yet.
llvm::Function& declare_entry(llvm::Module& module);

/// Adds the KernelEntry, which calls `functions[i]` for instruction i if that is a stage.
void add_entry(llvm::Module& module, const Plan& plan, std::span<const std::string> functions);

enum class Optimization : std::uint8_t {
  tidy_up,  ///< For code that is already fused and vectorised, where most of -O2 would find
            ///< nothing.
  full,
};

/// Optimises the module, and gives it as an ELF object.
Bytes emit_object(llvm::Module& module, const CpuTarget& target, Optimization optimization);

KernelImage link_image(ByteView object);

}  // namespace jitkeep::codegen
