// A user's module goes through MLIR's own passes. Our vectoriser needs every extent to be known.
#include <mlir/Conversion/AffineToStandard/AffineToStandard.h>
#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h>
#include <mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h>
#include <mlir/Conversion/ComplexToStandard/ComplexToStandard.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h>
#include <mlir/Conversion/IndexToLLVM/IndexToLLVM.h>
#include <mlir/Conversion/MathToFuncs/MathToFuncs.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/MathToLibm/MathToLibm.h>
#include <mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h>
#include <mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h>
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Conversion/TosaToArith/TosaToArith.h>
#include <mlir/Conversion/TosaToLinalg/TosaToLinalg.h>
#include <mlir/Conversion/TosaToMLProgram/TosaToMLProgram.h>
#include <mlir/Conversion/TosaToSCF/TosaToSCF.h>
#include <mlir/Conversion/TosaToTensor/TosaToTensor.h>
#include <mlir/Conversion/UBToLLVM/UBToLLVM.h>
#include <mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h>
#include <mlir/Conversion/VectorToSCF/VectorToSCF.h>
#include <mlir/Dialect/Arith/Transforms/Passes.h>
#include <mlir/Dialect/Bufferization/Pipelines/Passes.h>
#include <mlir/Dialect/Bufferization/Transforms/Passes.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Linalg/Passes.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/MemRef/Transforms/Passes.h>
#include <mlir/Dialect/SCF/Transforms/Passes.h>
#include <mlir/Dialect/Vector/Transforms/Passes.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Transforms/Passes.h>

#include "jit/mlir/module/checks.h"
#include "jit/mlir/module/module_steps.h"
#include "jit/mlir/module/replacements.h"
#include "support/fail.h"

namespace jitkeep::codegen {
namespace {

namespace bufferization = mlir::bufferization;

bool try_to_run(mlir::ModuleOp module, const auto& add_passes) {
  mlir::PassManager passes(module.getContext());
  add_passes(passes);
  return mlir::succeeded(passes.run(module));
}

void run(mlir::ModuleOp module, const auto& add_passes) {
  if (!try_to_run(module, add_passes)) fail(ErrorCode::compile_failed, "MLIR could not lower it");
}

void lower_tosa(mlir::PassManager& passes) {
  passes.addPass(mlir::createTosaToMLProgram());
  passes.addNestedPass<mlir::func::FuncOp>(mlir::createTosaToSCFPass());
  // With no validation, which would refuse what is outside TOSA's profiles, such as f64.
  mlir::tosa::addTosaToLinalgPasses(passes, {}, {}, std::nullopt);
  passes.addPass(mlir::createTosaToArithPass({.includeApplyRescale = true}));
  passes.addPass(mlir::createTosaToTensorPass());
}

/// Frees each buffer after its last use, unless MLIR's passes refuse the module, as they do if it
/// prints or has loops of branches.
void free_early(mlir::ModuleOp module) {
  const mlir::OwningOpRef attempt = module.clone();
  const mlir::ScopedDiagnosticHandler quiet(module.getContext(), [](mlir::Diagnostic&) {});
  const auto add_passes = [](mlir::PassManager& passes) {
    bufferization::buildBufferDeallocationPipeline(passes, {});
    passes.addPass(mlir::createConvertBufferizationToMemRefPass());
  };
  if (try_to_run(*attempt, add_passes))
    module.getBodyRegion().takeBody(attempt.get().getBodyRegion());
}

/// What is left would otherwise fail in the translation, at a cast that the user never wrote.
void refuse_what_is_left(mlir::ModuleOp module) {
  for (mlir::Operation* const op : all_in<mlir::Operation*>(module)) {
    const llvm::StringRef dialect = op->getName().getDialectNamespace();
    if (dialect == "llvm" || dialect == "builtin") continue;
    op->emitError() << "jitkeep cannot lower this " << op->getName();
    fail(ErrorCode::compile_failed, "MLIR could not lower it");
  }
}

}  // namespace

bool manages_memory(mlir::ModuleOp module) {
  const auto is_view = [](mlir::Value result) {
    return mlir::isa<mlir::BaseMemRefType>(result.getType()) &&
           !result.getDefiningOp<mlir::memref::AllocOp>();
  };
  const auto returns_view = [&](mlir::func::ReturnOp exit) {
    return llvm::any_of(exit.getOperands(), is_view);
  };
  return !all_in<mlir::memref::DeallocOp>(module).empty() ||
         !all_in<mlir::memref::ExtractAlignedPointerAsIndexOp>(module).empty() ||
         llvm::any_of(all_in<mlir::func::ReturnOp>(module), returns_view);
}

void bufferize(mlir::ModuleOp module) {
  if (module.getContext()->getLoadedDialect("tosa") != nullptr) run(module, lower_tosa);
  decompose_composites(module);
  replace_tensor_globals(module);
  copy_printed_tensors(module);
  run(module, [](mlir::PassManager& passes) {
    passes.addPass(mlir::createSymbolDCEPass());
    passes.addPass(mlir::createConvertElementwiseToLinalgPass());
    passes.addPass(mlir::createLowerAffinePass());
  });
  check_shapes(module);
  run(module, [](mlir::PassManager& passes) {
    bufferization::OneShotBufferizePassOptions options;
    options.allowReturnAllocsFromLoops = true;
    options.bufferizeFunctionBoundaries = true;
    options.functionBoundaryTypeConversion = bufferization::LayoutMapOption::IdentityLayoutMap;
    passes.addPass(mlir::createCanonicalizerPass());
    passes.addPass(mlir::createCSEPass());
    passes.addPass(bufferization::createOneShotBufferizePass(options));
  });
}

std::string lower_module(mlir::ModuleOp module, bool manages_memory) {
  check_accesses(module);
  // Either way, the runtime frees what is left when the call returns.
  if (!manages_memory && all_in<mlir::BranchOpInterface>(module).empty()) free_early(module);
  run(module, [](mlir::PassManager& passes) {
    passes.addPass(mlir::memref::createExpandReallocPass());
    passes.addPass(mlir::createConvertBufferizationToMemRefPass());
  });
  replace_copies(module);
  replace_expansions(module);
  replace_math(module);
  replace_scans(module);
  std::string messages = replace_assertions(module);
  run(module, [](mlir::PassManager& passes) {
    mlir::FinalizeMemRefToLLVMConversionPassOptions through_the_runtime;
    through_the_runtime.useGenericFunctions = true;
    mlir::ConvertVectorToLLVMPassOptions for_any_length;
    for_any_length.force32BitVectorIndices = false;
    passes.addPass(mlir::createConvertLinalgToLoopsPass());
    passes.addNestedPass<mlir::func::FuncOp>(mlir::vector::createLowerVectorMaskPass());
    passes.addNestedPass<mlir::func::FuncOp>(mlir::vector::createLowerVectorMultiReductionPass());
    passes.addPass(mlir::createConvertVectorToSCFPass());
    passes.addPass(mlir::createConvertComplexToStandardPass());
    passes.addPass(mlir::createForallToForLoopPass());
    passes.addPass(mlir::memref::createExpandStridedMetadataPass());
    passes.addPass(mlir::createLowerAffinePass());
    passes.addPass(mlir::createConvertMathToFuncs());
    passes.addPass(mlir::createConvertMathToLibmPass());
    // For bf16, LLVM would call a function that the C library lacks.
    passes.addPass(mlir::arith::createArithEmulateUnsupportedFloats({.sourceTypeStrs = {"bf16"}}));
    passes.addPass(mlir::arith::createArithExpandOpsPass({.includeBf16 = true}));
    passes.addPass(mlir::createSCFToControlFlowPass());
    passes.addPass(mlir::createConvertVectorToLLVMPass(for_any_length));
    passes.addPass(mlir::createConvertComplexToLLVMPass());
    passes.addPass(mlir::createConvertMathToLLVMPass());
    passes.addPass(mlir::createFinalizeMemRefToLLVMConversionPass(through_the_runtime));
    passes.addPass(mlir::createConvertFuncToLLVMPass());
    passes.addPass(mlir::createArithToLLVMConversionPass());
    passes.addPass(mlir::createConvertIndexToLLVMPass());
    passes.addPass(mlir::createConvertControlFlowToLLVMPass());
    passes.addPass(mlir::createUBToLLVMConversionPass());
    passes.addPass(mlir::createReconcileUnrealizedCastsPass());
  });
  refuse_what_is_left(module);
  return messages;
}

}  // namespace jitkeep::codegen
