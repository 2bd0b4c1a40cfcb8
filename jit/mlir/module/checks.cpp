#include "jit/mlir/module/checks.h"

#include <fmt/core.h>
#include <llvm/Config/llvm-config.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Arith/Utils/Utils.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/Tensor/IR/Tensor.h>
#include <mlir/Interfaces/RuntimeVerifiableOpInterface.h>

#include <map>

#include "jit/mlir/graph/scalar_ops.h"
#include "jit/mlir/module/module_steps.h"

namespace jitkeep::codegen {
namespace {

namespace arith = mlir::arith;

std::string line_of(mlir::Operation* op) {
  const auto place = op->getLoc()->findInstanceOf<mlir::FileLineColLoc>();
  return place ? fmt::format("line {}: ", place.getLine()) : "";
}

std::string message_about(mlir::Operation* op, llvm::StringRef problem) {
  return fmt::format("{}: {}", op->getName().getStringRef().str(), problem.str());
}

#if LLVM_VERSION_MAJOR >= 22
void add_mlirs_checks(mlir::RuntimeVerifiableOpInterface op) {
  mlir::OpBuilder b(op);
  op.generateRuntimeVerification(b, op.getLoc(), message_about);
}
#else
/// Whether it is a slice or a nest of loops with no element.
mlir::Value touches_nothing(mlir::Operation* op) {
  Builder b(op->getLoc(), op);
  llvm::SmallVector<mlir::OpFoldResult> lengths;
  if (auto slice = mlir::dyn_cast<mlir::OffsetSizeAndStrideOpInterface>(op))
    lengths = slice.getMixedSizes();
  if (auto nest = mlir::dyn_cast<mlir::linalg::LinalgOp>(op)) {
    for (const mlir::Range& loop : nest.createLoopRanges(b, b.getLoc()))
      lengths.push_back(loop.size);
  }
  mlir::Value is_empty = arith::ConstantOp::create(b, b.getBoolAttr(false));
  for (const mlir::OpFoldResult length : lengths) {
    const mlir::Value is_zero = arith::CmpIOp::create(
        b, arith::CmpIPredicate::eq, mlir::getValueOrCreateConstantIndexOp(b, b.getLoc(), length),
        arith::ConstantOp::create(b, b.getIndexAttr(0)));
    is_empty = arith::OrIOp::create(b, is_empty, is_zero);
  }
  return is_empty;
}

// MLIR 21 refuses what is empty, and puts the problem into a long message, after a caret.
void add_mlirs_checks(mlir::RuntimeVerifiableOpInterface op) {
  struct Recorder final : mlir::OpBuilder::Listener {
    void notifyOperationInserted(mlir::Operation* added, mlir::OpBuilder::InsertPoint) override {
      if (auto check = mlir::dyn_cast<mlir::cf::AssertOp>(added)) checks.push_back(check);
    }
    std::vector<mlir::cf::AssertOp> checks;
  } added;
  const mlir::Value is_empty = touches_nothing(op);
  mlir::OpBuilder recording(op, &added);
  op.generateRuntimeVerification(recording, op.getLoc());
  for (mlir::cf::AssertOp check : added.checks) {
    Builder b(check.getLoc(), check);
    check.getArgMutable().assign(arith::OrIOp::create(b, is_empty, check.getArg()));
    check.setMsg(message_about(op, check.getMsg().rsplit("\n^ ").second.split('\n').first));
  }
}
#endif

void require(Builder& b, mlir::Value condition, mlir::Operation* op, llvm::StringRef problem) {
  mlir::cf::AssertOp::create(b, condition, message_about(op, problem));
}

/// In floating point, where a product cannot wrap around. A negative length counts as huge.
mlir::Value elements_in(Builder& b, llvm::ArrayRef<mlir::OpFoldResult> lengths) {
  mlir::Value product = arith::ConstantOp::create(b, b.getF64FloatAttr(1));
  for (const mlir::OpFoldResult length : lengths) {
    const mlir::Value index = mlir::getValueOrCreateConstantIndexOp(b, b.getLoc(), length);
    const mlir::Value whole = arith::IndexCastOp::create(b, b.getI64Type(), index);
    product = arith::MulFOp::create(b, product, arith::UIToFPOp::create(b, b.getF64Type(), whole));
  }
  return product;
}

void require_equal_counts(Builder& b, llvm::ArrayRef<mlir::OpFoldResult> before,
                          llvm::ArrayRef<mlir::OpFoldResult> after, mlir::Operation* op) {
  require(b,
          arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, elements_in(b, before),
                                elements_in(b, after)),
          op, "the new shape has another number of elements");
}

void check_expansion(auto expand) {
  Builder b(expand.getLoc(), expand);
  const auto lengths =
      mlir::getMixedValues(expand.getStaticOutputShape(), expand.getOutputShape(), b);
  for (const auto [axis, group] : llvm::enumerate(expand.getReassociationIndices())) {
    const mlir::Value before = mlir::linalg::createOrFoldDimOp(b, b.getLoc(), expand.getSrc(),
                                                               static_cast<std::int64_t>(axis));
    require_equal_counts(b, {before}, llvm::ArrayRef(lengths).slice(group.front(), group.size()),
                         expand);
  }
}

void check_reshape(auto reshape) {
  if (!reshape.getSource().getType().hasRank() || !reshape.getResult().getType().hasRank()) return;
  Builder b(reshape.getLoc(), reshape);
  b.setInsertionPointAfter(reshape);
  const auto lengths_of = [&](mlir::Value array) {
    llvm::SmallVector<mlir::OpFoldResult> lengths;
    for (const std::int64_t axis :
         llvm::seq(mlir::cast<mlir::ShapedType>(array.getType()).getRank())) {
      lengths.push_back(mlir::linalg::createFoldedDimOp(b, b.getLoc(), array, axis));
    }
    return lengths;
  };
  require_equal_counts(b, lengths_of(reshape.getSource()), lengths_of(reshape.getResult()),
                       reshape);
}

void check_size(mlir::memref::AllocOp allocation) {
  constexpr double kMostElements = 0x1p48;
  if (allocation.getDynamicSizes().empty()) return;
  Builder b(allocation.getLoc(), allocation);
  const mlir::Value most = arith::ConstantOp::create(b, b.getF64FloatAttr(kMostElements));
  require(b,
          arith::CmpFOp::create(b, arith::CmpFPredicate::OLE,
                                elements_in(b, allocation.getMixedSizes()), most),
          allocation, "it is too large, or has a negative length");
}

/// MLIR's own checks let anything pass if a loop is empty, and would give an unwritten result.
void check_lengths(mlir::linalg::LinalgOp op) {
  struct Axis {
    mlir::Value length;
    std::string name;
  };
  Builder b(op.getLoc(), op);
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
      require(b,
              arith::CmpIOp::create(b, arith::CmpIPredicate::eq, first->second.length, mine.length),
              op, fmt::format("{} and {} differ in length", first->second.name, mine.name));
    }
  }
}

}  // namespace

void check_shapes(mlir::ModuleOp module) {
  for (auto op : all_in<mlir::RuntimeVerifiableOpInterface>(module)) {
    if (op->getName().getDialectNamespace() == "tensor") add_mlirs_checks(op);
  }
  for (auto op : all_in<mlir::linalg::LinalgOp>(module)) check_lengths(op);
  for (auto op : all_in<mlir::tensor::ExpandShapeOp>(module)) check_expansion(op);
  for (auto op : all_in<mlir::memref::ExpandShapeOp>(module)) check_expansion(op);
  for (auto op : all_in<mlir::tensor::ReshapeOp>(module)) check_reshape(op);
  for (auto op : all_in<mlir::memref::ReshapeOp>(module)) check_reshape(op);
}

void check_accesses(mlir::ModuleOp module) {
  for (auto op : all_in<mlir::RuntimeVerifiableOpInterface>(module)) {
    // MLIR's check of this one allows only one dynamic length in a group. Ours came before.
    if (!mlir::isa<mlir::memref::ExpandShapeOp>(op)) add_mlirs_checks(op);
  }
  for (auto op : all_in<mlir::memref::AllocOp>(module)) check_size(op);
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
