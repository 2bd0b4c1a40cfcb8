#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Module.h>
#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h>
#include <mlir/Conversion/LLVMCommon/ConversionTarget.h>
#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h>
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Conversion/UBToLLVM/UBToLLVM.h>
#include <mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlow.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/Dialect/Vector/Transforms/LoweringPatterns.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Export.h>

#include "jit/mlir/steps.h"
#include "support/fail.h"

namespace jitkeep::codegen {

void load_dialects(mlir::MLIRContext& context) {
  context.loadDialect<mlir::arith::ArithDialect, mlir::cf::ControlFlowDialect,
                      mlir::func::FuncDialect, mlir::linalg::LinalgDialect, mlir::LLVM::LLVMDialect,
                      mlir::math::MathDialect, mlir::memref::MemRefDialect, mlir::scf::SCFDialect,
                      mlir::vector::VectorDialect>();
  mlir::registerBuiltinDialectTranslation(context);
  mlir::registerLLVMDialectTranslation(context);
}

Lowering make_lowering(mlir::MLIRContext& context) {
  mlir::LowerToLLVMOptions options(&context);
  options.useBarePtrCallConv = true;
  const auto shared_converter = std::make_shared<const mlir::LLVMTypeConverter>(&context, options);
  const mlir::LLVMTypeConverter& converter = *shared_converter;

  mlir::RewritePatternSet patterns(&context);
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  mlir::populateVectorToLLVMConversionPatterns(converter, patterns);
#if LLVM_VERSION_MAJOR < 22
  mlir::vector::populateVectorBroadcastLoweringPatterns(patterns);
#endif
  mlir::populateMathToLLVMConversionPatterns(converter, patterns);
  mlir::populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  mlir::populateFuncToLLVMConversionPatterns(converter, patterns);
  mlir::arith::populateArithToLLVMConversionPatterns(converter, patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  mlir::ub::populateUBToLLVMConversionPatterns(converter, patterns);

  return [shared_converter, frozen = mlir::FrozenRewritePatternSet(std::move(patterns))](
             mlir::ModuleOp module, llvm::LLVMContext& llvm_context) {
    mlir::LLVMConversionTarget target(*module.getContext());
    target.addLegalOp<mlir::ModuleOp>();
    if (mlir::failed(mlir::applyFullConversion(module, target, frozen))) {
      fail(ErrorCode::compile_failed, "MLIR could not lower the kernel");
    }
    llvm::SmallVector<mlir::UnrealizedConversionCastOp> casts;
    module.walk([&](mlir::UnrealizedConversionCastOp cast) { casts.push_back(cast); });
    mlir::reconcileUnrealizedCasts(casts);
    return translate_to_llvm(module, llvm_context);
  };
}

std::unique_ptr<llvm::Module> translate_to_llvm(mlir::ModuleOp module, llvm::LLVMContext& context) {
  std::unique_ptr<llvm::Module> translated =
      mlir::translateModuleToLLVMIR(module, context, "kernel");
  if (!translated) fail(ErrorCode::compile_failed, "MLIR could not translate the kernel to LLVM");
  return translated;
}

}  // namespace jitkeep::codegen
