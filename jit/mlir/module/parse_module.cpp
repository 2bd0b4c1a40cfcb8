// Which dialects a user may write.
#include <fmt/ranges.h>
#include <llvm/Support/Regex.h>
#include <mlir/Dialect/Affine/IR/AffineOps.h>
#include <mlir/Dialect/Arith/Transforms/BufferDeallocationOpInterfaceImpl.h>
#include <mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Bufferization/IR/Bufferization.h>
#include <mlir/Dialect/Bufferization/Transforms/FuncBufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Complex/IR/Complex.h>
#include <mlir/Dialect/ControlFlow/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Index/IR/IndexDialect.h>
#include <mlir/Dialect/Linalg/Transforms/AllInterfaces.h>
#include <mlir/Dialect/Linalg/Transforms/RuntimeOpVerification.h>
#include <mlir/Dialect/MLProgram/IR/MLProgram.h>
#include <mlir/Dialect/MemRef/Transforms/AllocationOpInterfaceImpl.h>
#include <mlir/Dialect/MemRef/Transforms/RuntimeOpVerification.h>
#include <mlir/Dialect/SCF/Transforms/BufferDeallocationOpInterfaceImpl.h>
#include <mlir/Dialect/SCF/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Tensor/IR/Tensor.h>
#include <mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h>
#include <mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Tensor/Transforms/RuntimeOpVerification.h>
#include <mlir/Dialect/Tensor/Transforms/SubsetInsertionOpInterfaceImpl.h>
#include <mlir/Dialect/Tosa/IR/TosaOps.h>
#include <mlir/Dialect/UB/IR/UBOps.h>
#include <mlir/Dialect/Vector/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Vector/Transforms/SubsetOpInterfaceImpl.h>
#include <mlir/Parser/Parser.h>

#include <array>

#include "jit/mlir/module/module_steps.h"
#include "support/fail.h"

namespace jitkeep::codegen {
namespace {

constexpr auto kSourceDialects = std::to_array<std::string_view>(
    {"affine", "arith", "bufferization", "builtin", "cf", "complex", "func", "index", "linalg",
     "llvm", "math", "memref", "ml_program", "scf", "tensor", "tosa", "ub", "vector"});

void register_source_dialects(mlir::MLIRContext& context) {
  mlir::DialectRegistry registry;
  mlir::arith::registerBufferDeallocationOpInterfaceExternalModels(registry);
  mlir::arith::registerBufferizableOpInterfaceExternalModels(registry);
  mlir::bufferization::func_ext::registerBufferizableOpInterfaceExternalModels(registry);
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
  mlir::vector::registerBufferizableOpInterfaceExternalModels(registry);
  mlir::vector::registerSubsetOpInterfaceExternalModels(registry);
  // These are loaded when a module names them.
  registry.insert<mlir::complex::ComplexDialect, mlir::ml_program::MLProgramDialect,
                  mlir::tosa::TosaDialect, mlir::ub::UBDialect>();
  context.appendDialectRegistry(registry);
  context.loadDialect<mlir::affine::AffineDialect, mlir::bufferization::BufferizationDialect,
                      mlir::index::IndexDialect, mlir::tensor::TensorDialect>();
}

mlir::LogicalResult check_dialect(llvm::StringRef dialect, mlir::Location place) {
  if (llvm::is_contained(kSourceDialects, std::string_view(dialect))) return mlir::success();
  return mlir::emitError(place) << fmt::format(
             "the dialect {} is not supported; lower it to these first: {}", dialect.str(),
             fmt::join(kSourceDialects, ", "));
}

/// An unknown attribute on an operation is harmless. One in a type changes what the type means.
mlir::LogicalResult check_dialects(mlir::Operation* op) {
  llvm::StringRef dialect = op->getName().getDialectNamespace();
  mlir::AttrTypeWalker in_types;
  in_types.addWalk([&](mlir::OpaqueType type) { dialect = type.getDialectNamespace(); });
  in_types.addWalk([&](mlir::OpaqueAttr attribute) { dialect = attribute.getDialectNamespace(); });
  for (const mlir::Type type : op->getResultTypes()) in_types.walk(type);
  if (auto function = mlir::dyn_cast<mlir::FunctionOpInterface>(op))
    in_types.walk(function.getFunctionType());
  return check_dialect(dialect, op->getLoc());
}

mlir::OwningOpRef<mlir::ModuleOp> parse(llvm::SourceMgr& source, mlir::MLIRContext& context) {
  // So that check_dialects gets to see them. The parser's own message advises a flag of mlir-opt.
  context.allowUnregisteredDialects();
  const mlir::ScopedDiagnosticHandler unknown_syntax(&context, [](mlir::Diagnostic& diagnostic) {
    const std::string message = diagnostic.str();
    llvm::SmallVector<llvm::StringRef> parts;
    return mlir::success(llvm::Regex("^Dialect `(.+)' not found").match(message, &parts) &&
                         mlir::failed(check_dialect(parts[1], diagnostic.getLocation())));
  });
  return mlir::parseSourceFile<mlir::ModuleOp>(source, &context);
}

}  // namespace

mlir::OwningOpRef<mlir::ModuleOp> parse_module(llvm::SourceMgr& source,
                                               mlir::MLIRContext& context) {
  register_source_dialects(context);
  auto module = parse(source, context);
  const auto check = [](mlir::Operation* op) { return mlir::WalkResult(check_dialects(op)); };
  if (!module || module->walk<mlir::WalkOrder::PreOrder>(check).wasInterrupted())
    fail(ErrorCode::compile_failed, "MLIR refused it");
  // Some exporters wrap theirs in another.
  while (llvm::hasSingleElement(*module->getBody()) &&
         mlir::isa<mlir::ModuleOp>(module->getBody()->front())) {
    auto inner = mlir::cast<mlir::ModuleOp>(module->getBody()->front());
    inner->remove();
    module = inner;
  }
  return module;
}

}  // namespace jitkeep::codegen
