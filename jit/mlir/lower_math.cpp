#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/Math/Transforms/Passes.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/Transforms/WalkPatternRewriteDriver.h>

#include "jit/mlir/steps.h"
#include "jit/mlir/vector_memory.h"

namespace jitkeep::codegen {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;
using llvm::SmallVector;
using mlir::Value;

/// These two are as exact as the library's, and inlining them saves spilling every register.
/// MLIR's other polynomials lose too many digits, and all of them need fused multiply-add.
void inline_polynomials(mlir::ModuleOp module) {
  mlir::RewritePatternSet patterns(module.getContext());
  mlir::populateMathPolynomialApproximationPatterns(patterns, [](llvm::StringRef name) {
    return name == math::ExpOp::getOperationName() || name == math::TanhOp::getOperationName();
  });
  mlir::walkAndApplyPatterns(module, std::move(patterns));
}

mlir::func::FuncOp declare(mlir::ModuleOp module, const std::string& symbol, mlir::Type type,
                           unsigned operands) {
  if (auto known = module.lookupSymbol<mlir::func::FuncOp>(symbol)) return known;
  auto b = Builder::atBlockBegin(module.getLoc(), module.getBody());
  const SmallVector<mlir::Type> parameters(operands, type);
  auto function = mlir::func::FuncOp::create(b, symbol, b.getFunctionType(parameters, type));
  function.setPrivate();
  return function;
}

/// Calls glibc's vector form of the function, once for each register's worth of lanes.
Value call_vector_library(Builder& b, mlir::Operation& op, std::string_view name,
                          const CpuTarget& target) {
  const auto type = mlir::cast<mlir::VectorType>(op.getResult(0).getType());
  const unsigned element_bytes = type.getElementTypeBitWidth() / 8;
  const std::int64_t width = target.vector_bytes / element_bytes;
  auto function =
      declare(op.getParentOfType<mlir::ModuleOp>(),
              vector_math_symbol(target, name, element_bytes, op.getNumOperands()),
              mlir::VectorType::get({width}, type.getElementType()), op.getNumOperands());

  const auto call_from = [&](std::int64_t first) -> Value {
    SmallVector<Value> operands;
    for (const Value x : op.getOperands()) operands.push_back(take_lanes(b, x, first, width, x));
    return mlir::func::CallOp::create(b, function, operands).getResult(0);
  };
  // A vector has at most as many lanes as one register of f32, or two of f64.
  const std::int64_t lanes = type.getNumElements();
  const Value low = call_from(0);
  const Value high = lanes > width ? call_from(width) : low;
  return b.createOrFold<mlir::vector::ShuffleOp>(low, high, llvm::to_vector(llvm::seq(lanes)));
}

/// Squares and multiplies for every bit of the exponent. A negative power is rounded towards zero.
Value integer_power(Builder& b, Value base, Value exponent) {
  const auto type = mlir::cast<mlir::VectorType>(base.getType());
  const auto constant = [&](std::int64_t value) {
    const Value scalar =
        arith::ConstantOp::create(b, b.getIntegerAttr(type.getElementType(), value));
    return splat(b, scalar, type.getNumElements());
  };
  const Value zero = constant(0);
  const Value one = constant(1);

  const auto step = [&](mlir::OpBuilder& outer, mlir::Location location, Value /*bit*/,
                        mlir::ValueRange carried) {
    Builder inner(location, outer);
    const Value product = carried[0];
    const Value square = carried[1];
    const Value bits = carried[2];
    const Value odd =
        arith::TruncIOp::create(inner, type.cloneWith(std::nullopt, inner.getI1Type()), bits);
    const Value factor = arith::SelectOp::create(inner, odd, square, one);
    mlir::scf::YieldOp::create(inner,
                               mlir::ValueRange{arith::MulIOp::create(inner, product, factor),
                                                arith::MulIOp::create(inner, square, square),
                                                arith::ShRUIOp::create(inner, bits, one)});
  };
  const Value first = index_constant(b, 0);
  const Value end = index_constant(b, type.getElementTypeBitWidth());
  auto loop = mlir::scf::ForOp::create(b, first, end, index_constant(b, 1),
                                       mlir::ValueRange{one, base, exponent}, step);

  using enum arith::CmpIPredicate;
  const Value negative = arith::CmpIOp::create(b, slt, exponent, zero);
  const Value size = arith::MaxSIOp::create(b, base, arith::SubIOp::create(b, zero, base));
  const Value vanishes =
      arith::AndIOp::create(b, negative, arith::CmpIOp::create(b, ne, size, one));
  return arith::SelectOp::create(b, vanishes, zero, loop.getResult(0));
}

}  // namespace

void lower_math(mlir::ModuleOp module, const CpuTarget& target) {
  if (target.has_fma) inline_polynomials(module);
  module.walk([&](mlir::Operation* op) {
    Builder b(op->getLoc(), op);
    Value replacement;
    if (mlir::isa<math::IPowIOp>(op)) {
      replacement = integer_power(b, op->getOperand(0), op->getOperand(1));
    } else if (mlir::isa<math::PowFOp>(op)) {
      replacement = call_vector_library(b, *op, "pow", target);
    } else if (mlir::isa<math::ExpOp, math::LogOp, math::Log1pOp, math::SinOp, math::CosOp,
                         math::TanhOp, math::ErfOp>(op)) {
      replacement = call_vector_library(b, *op, op->getName().stripDialect(), target);
    } else {
      return;
    }
    op->getResult(0).replaceAllUsesWith(replacement);
    op->erase();
  });
}

}  // namespace jitkeep::codegen
