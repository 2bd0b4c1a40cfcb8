#include "jit/mlir/checks.h"

#include <fmt/core.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/Interfaces/RuntimeVerifiableOpInterface.h>

#include <map>

#include "jit/mlir/module_steps.h"

namespace jitkeep::codegen {
namespace {

std::string line_of(mlir::Operation* op) {
  const auto place = op->getLoc()->findInstanceOf<mlir::FileLineColLoc>();
  return place ? fmt::format("line {}: ", place.getLine()) : "";
}

std::string message_about(mlir::Operation* op, llvm::StringRef problem) {
  return fmt::format("{}: {}", op->getName().getStringRef().str(), problem.str());
}

void add_mlirs_checks(mlir::RuntimeVerifiableOpInterface op) {
  mlir::OpBuilder b(op);
  op.generateRuntimeVerification(b, op.getLoc(), message_about);
}

/// MLIR's own checks let anything pass if a loop is empty, and would give an unwritten result.
void check_lengths(mlir::linalg::LinalgOp op) {
  struct Axis {
    mlir::Value length;
    std::string name;
  };
  mlir::OpBuilder b(op);
  std::map<unsigned, Axis> of_loop;
  for (mlir::OpOperand& operand : op->getOpOperands()) {
    for (const auto [axis, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
      const auto loop = mlir::dyn_cast<mlir::AffineDimExpr>(index);
      if (!loop) continue;
      const Axis mine{mlir::linalg::createOrFoldDimOp(b, op.getLoc(), operand.get(),
                                                      static_cast<std::int64_t>(axis)),
                      fmt::format("axis {} of operand {}", axis, operand.getOperandNumber())};
      const auto [first, fresh] = of_loop.try_emplace(loop.getPosition(), mine);
      if (fresh) continue;
      const mlir::Value equal = mlir::arith::CmpIOp::create(
          b, op.getLoc(), mlir::arith::CmpIPredicate::eq, first->second.length, mine.length);
      mlir::cf::AssertOp::create(b, op.getLoc(), equal,
                                 message_about(op, fmt::format("{} and {} differ in length",
                                                               first->second.name, mine.name)));
    }
  }
}

}  // namespace

void check_shapes(mlir::ModuleOp module) {
  for (auto op : all_in<mlir::RuntimeVerifiableOpInterface>(module)) {
    if (op->getName().getDialectNamespace() == "tensor") add_mlirs_checks(op);
  }
  for (auto op : all_in<mlir::linalg::LinalgOp>(module)) check_lengths(op);
}

void check_accesses(mlir::ModuleOp module) {
  for (auto op : all_in<mlir::RuntimeVerifiableOpInterface>(module)) add_mlirs_checks(op);
}

std::string replace_assertions(mlir::ModuleOp module) {
  auto b = mlir::OpBuilder::atBlockEnd(module.getBody());
  auto check = mlir::func::FuncOp::create(b, module.getLoc(), kCheckFunction,
                                          b.getFunctionType({b.getI1Type(), b.getI64Type()}, {}));
  check.setPrivate();
  std::string messages;
  for (auto assertion : all_in<mlir::cf::AssertOp>(module)) {
    b.setInsertionPoint(assertion);
    const mlir::Location location = assertion.getLoc();
    const mlir::Value start =
        mlir::arith::ConstantOp::create(b, location, b.getI64IntegerAttr(std::ssize(messages)));
    mlir::func::CallOp::create(b, location, check, {assertion.getArg(), start});
    messages.append(line_of(assertion)).append(assertion.getMsg()).push_back('\0');
    assertion.erase();
  }
  return messages;
}

}  // namespace jitkeep::codegen
