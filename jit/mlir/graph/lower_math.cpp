#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/Math/Transforms/Passes.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/Transforms/WalkPatternRewriteDriver.h>

#include <cmath>
#include <numbers>

#include "jit/mlir/graph/vector_memory.h"
#include "jit/mlir/steps.h"

namespace jitkeep::codegen {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;
using llvm::SmallVector;
using mlir::Value;

/// exp(x) of f32 as 2^n * exp(x - n ln 2). MLIR's own would give 0 for a subnormal result.
Value exponential(Builder& b, Value x) {
  constexpr float kLowest = -104;  // Below this it rounds to 0,
  constexpr float kHighest = 89;   // and here it overflows.
  constexpr int kDegree = 7;
  // Adding it rounds to an integer, and leaves that in the low bits with twice the exponent's bias.
  constexpr float kRounder = 0x1.8p23F + 2 * 127;

  const auto constant = [&](mlir::TypedAttr value) {
    return splat(b, arith::ConstantOp::create(b, value), lane_count(x));
  };
  const auto real = [&](double value) {
    return constant(b.getF32FloatAttr(static_cast<float>(value)));
  };
  const auto fma = [&](Value u, Value v, Value w) -> Value {
    return math::FmaOp::create(b, u, v, w);
  };

  const Value is_low = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, x, real(kLowest));
  const Value is_high = arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, x, real(kHighest));
  Value rest = arith::SelectOp::create(b, is_high, real(kHighest), x);
  rest = arith::SelectOp::create(b, is_low, real(0), rest);
  const Value rounded = fma(rest, real(std::numbers::log2e), real(kRounder));
  const Value n = arith::SubFOp::create(b, rounded, real(kRounder));
  rest = fma(n, real(-std::numbers::ln2_v<float>), rest);
  rest = fma(n, real(std::numbers::ln2_v<float> - std::numbers::ln2), rest);

  const auto taylor = [&](int power) { return real(1 / std::tgamma(power + 1)); };
  Value result = taylor(kDegree);
  for (int power = kDegree - 1; power >= 0; --power) result = fma(result, rest, taylor(power));

  // 2^n may be no normal number, but its halves are.
  const Value one = constant(b.getI32IntegerAttr(1));
  const Value exponents = arith::BitcastOp::create(b, one.getType(), rounded);
  const Value half = arith::ShRUIOp::create(b, exponents, one);
  const Value other_half = arith::SubIOp::create(b, exponents, half);
  for (const Value exponent : {half, other_half}) {
    const Value bits = arith::ShLIOp::create(b, exponent, constant(b.getI32IntegerAttr(23)));
    result = arith::MulFOp::create(b, result, arith::BitcastOp::create(b, x.getType(), bits));
  }
  return arith::SelectOp::create(b, is_low, real(0), result);  // An underflow would be slow.
}

/// It is as exact as the library's. MLIR's other polynomials lose too many digits.
void inline_tanh(mlir::ModuleOp module) {
  mlir::RewritePatternSet patterns(module.getContext());
  mlir::populateMathPolynomialApproximationPatterns(
      patterns, [](llvm::StringRef name) { return name == math::TanhOp::getOperationName(); });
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
  // Inlining saves spilling every register, but needs fused multiply-add.
  if (target.has_fma) inline_tanh(module);
  module.walk([&](mlir::Operation* op) {
    Builder b(op->getLoc(), op);
    Value replacement;
    if (mlir::isa<math::IPowIOp>(op)) {
      replacement = integer_power(b, op->getOperand(0), op->getOperand(1));
    } else if (mlir::isa<math::ExpOp>(op) && target.has_fma &&
               mlir::getElementTypeOrSelf(op->getResult(0)).isF32()) {
      replacement = exponential(b, op->getOperand(0));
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
