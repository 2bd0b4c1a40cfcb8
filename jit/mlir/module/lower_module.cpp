// A user's module goes through MLIR's own passes. Our vectoriser needs every extent to be known.
#include <mlir/Conversion/AffineToStandard/AffineToStandard.h>
#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h>
#include <mlir/Conversion/IndexToLLVM/IndexToLLVM.h>
#include <mlir/Conversion/MathToFuncs/MathToFuncs.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/MathToLibm/MathToLibm.h>
#include <mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h>
#include <mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h>
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Conversion/UBToLLVM/UBToLLVM.h>
#include <mlir/Dialect/Affine/IR/AffineOps.h>
#include <mlir/Dialect/Arith/Transforms/BufferDeallocationOpInterfaceImpl.h>
#include <mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Arith/Transforms/Passes.h>
#include <mlir/Dialect/Bufferization/IR/Bufferization.h>
#include <mlir/Dialect/Bufferization/Pipelines/Passes.h>
#include <mlir/Dialect/Bufferization/Transforms/FuncBufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Bufferization/Transforms/Passes.h>
#include <mlir/Dialect/ControlFlow/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Index/IR/IndexDialect.h>
#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/Dialect/Linalg/Passes.h>
#include <mlir/Dialect/Linalg/Transforms/AllInterfaces.h>
#include <mlir/Dialect/Linalg/Transforms/RuntimeOpVerification.h>
#include <mlir/Dialect/MLProgram/IR/MLProgram.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/MemRef/Transforms/AllocationOpInterfaceImpl.h>
#include <mlir/Dialect/MemRef/Transforms/Passes.h>
#include <mlir/Dialect/MemRef/Transforms/RuntimeOpVerification.h>
#include <mlir/Dialect/SCF/Transforms/BufferDeallocationOpInterfaceImpl.h>
#include <mlir/Dialect/SCF/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/SCF/Transforms/Passes.h>
#include <mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h>
#include <mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Tensor/Transforms/RuntimeOpVerification.h>
#include <mlir/Dialect/Tensor/Transforms/SubsetInsertionOpInterfaceImpl.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Transforms/Passes.h>

#include "jit/mlir/module/checks.h"
#include "jit/mlir/module/module_steps.h"
#include "jit/mlir/module/replacements.h"
#include "support/fail.h"

namespace jitkeep::codegen {
namespace {

namespace bufferization = mlir::bufferization;

void run(mlir::ModuleOp module, const auto& add_passes) {
  mlir::PassManager passes(module.getContext());
  add_passes(passes);
  if (mlir::failed(passes.run(module))) fail(ErrorCode::compile_failed, "MLIR could not lower it");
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

void register_source_dialects(mlir::MLIRContext& context) {
  mlir::DialectRegistry registry;
  mlir::arith::registerBufferDeallocationOpInterfaceExternalModels(registry);
  mlir::arith::registerBufferizableOpInterfaceExternalModels(registry);
  bufferization::func_ext::registerBufferizableOpInterfaceExternalModels(registry);
  mlir::cf::registerBufferizableOpInterfaceExternalModels(registry);
  mlir::linalg::registerAllDialectInterfaceImplementations(registry);
  mlir::linalg::registerRuntimeVerifiableOpInterfaceExternalModels(registry);
  mlir::memref::registerAllocationOpInterfaceExternalModels(registry);
  mlir::memref::registerRuntimeVerifiableOpInterfaceExternalModels(registry);
  mlir::scf::registerBufferDeallocationOpInterfaceExternalModels(registry);
  mlir::scf::registerBufferizableOpInterfaceExternalModels(registry);
  mlir::tensor::registerBufferizableOpInterfaceExternalModels(registry);
  mlir::tensor::registerInferTypeOpInterfaceExternalModels(registry);
  mlir::tensor::registerRuntimeVerifiableOpInterfaceExternalModels(registry);
  mlir::tensor::registerSubsetOpInterfaceExternalModels(registry);
  context.appendDialectRegistry(registry);
  context.loadDialect<mlir::affine::AffineDialect, bufferization::BufferizationDialect,
                      mlir::index::IndexDialect, mlir::ml_program::MLProgramDialect,
                      mlir::tensor::TensorDialect>();
}

void bufferize(mlir::ModuleOp module) {
  decompose_composites(module);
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

std::string lower_module(mlir::ModuleOp module) {
  check_accesses(module);
  // These passes refuse a module that frees or branches by itself. The runtime frees what any
  // module leaves, when the call returns.
  if (all_in<mlir::memref::DeallocOp>(module).empty() &&
      all_in<mlir::BranchOpInterface>(module).empty()) {
    run(module, [](mlir::PassManager& passes) {
      bufferization::buildBufferDeallocationPipeline(passes, {});
    });
  }
  run(module, [](mlir::PassManager& passes) {
    passes.addPass(mlir::createConvertBufferizationToMemRefPass());
  });
  replace_copies(module);
  replace_expansions(module);
  replace_math(module);
  std::string messages = replace_assertions(module);
  run(module, [](mlir::PassManager& passes) {
    mlir::FinalizeMemRefToLLVMConversionPassOptions through_the_runtime;
    through_the_runtime.useGenericFunctions = true;
    passes.addPass(mlir::createConvertLinalgToLoopsPass());
    passes.addPass(mlir::createForallToForLoopPass());
    passes.addPass(mlir::memref::createExpandStridedMetadataPass());
    passes.addPass(mlir::createLowerAffinePass());
    passes.addPass(mlir::createConvertMathToFuncs());
    passes.addPass(mlir::createConvertMathToLibmPass());
    // For bf16, LLVM would call a function that the C library lacks.
    passes.addPass(mlir::arith::createArithEmulateUnsupportedFloats({.sourceTypeStrs = {"bf16"}}));
    passes.addPass(mlir::arith::createArithExpandOpsPass({.includeBf16 = true}));
    passes.addPass(mlir::createSCFToControlFlowPass());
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
