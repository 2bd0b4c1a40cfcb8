#include "jit/mlir/graph/scalar_ops.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>

#include <cmath>
#include <cstring>

#include "jit/mlir/graph/bit_ops.h"
#include "support/fail.h"

namespace jitkeep::codegen {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;
using mlir::Value;
using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;

bool is_float(Value x) { return x.getType().isFloat(); }
bool is_bool(Value x) { return x.getType().isInteger(1); }

Value number(Builder& b, mlir::Type type, double value) {
  if (type.isFloat()) return arith::ConstantOp::create(b, b.getFloatAttr(type, value));
  return arith::ConstantOp::create(b, b.getIntegerAttr(type, static_cast<std::int64_t>(value)));
}

template <class ForFloat, class ForInteger, class ForBool = ForInteger>
Value by_type(Builder& b, Value x, Value y) {
  if (is_float(x)) return ForFloat::create(b, x, y);
  if (is_bool(x)) return ForBool::create(b, x, y);
  return ForInteger::create(b, x, y);
}

Value compare(Builder& b, Value x, Value y, FloatTest for_float, IntegerTest for_integer,
              IntegerTest for_bool) {
  if (is_float(x)) return arith::CmpFOp::create(b, for_float, x, y);
  return arith::CmpIOp::create(b, is_bool(x) ? for_bool : for_integer, x, y);
}

Value not_equal(Builder& b, Value x, Value y) {
  return compare(b, x, y, FloatTest::UNE, IntegerTest::ne, IntegerTest::ne);
}

Value negative(Builder& b, Value x) {
  if (is_float(x)) return arith::NegFOp::create(b, x);
  return arith::SubIOp::create(b, number(b, x.getType(), 0), x);
}

Value absolute(Builder& b, Value x) {
  if (is_float(x)) return math::AbsFOp::create(b, x);
  return is_bool(x) ? x : arith::MaxSIOp::create(b, x, negative(b, x));
}

Value sigmoid(Builder& b, Value x) {
  const Value one = number(b, x.getType(), 1);
  const Value decay = math::ExpOp::create(b, negative(b, x));
  return arith::DivFOp::create(b, one, arith::AddFOp::create(b, one, decay));
}

struct Division {
  Value quotient;
  Value remainder;
};

Value less(Builder& b, Value x, Value y) {
  return compare(b, x, y, FloatTest::OLT, IntegerTest::slt, IntegerTest::ult);
}

Value choose(Builder& b, Value condition, Value x, Value y) {
  return arith::SelectOp::create(b, condition, x, y);
}

/// From a division by `y` that was rounded towards zero.
Division rounded_down(Builder& b, const Division& truncated, Value y) {
  const auto [quotient, remainder] = truncated;
  const Value zero = number(b, y.getType(), 0);
  const Value signs_differ = not_equal(b, less(b, remainder, zero), less(b, y, zero));
  const Value too_high = arith::AndIOp::create(b, not_equal(b, remainder, zero), signs_differ);
  const Value lower = by_type<arith::SubFOp, arith::SubIOp>(b, quotient, number(b, y.getType(), 1));
  const Value rest = by_type<arith::AddFOp, arith::AddIOp>(b, remainder, y);
  return {choose(b, too_high, lower, quotient), choose(b, too_high, rest, remainder)};
}

/// The processor traps on a divisor of 0, and may on one of -1. For both, NumPy's quotient is the
/// product.
Division divide_integers_down(Builder& b, Value x, Value y) {
  const Value is_safe = arith::AndIOp::create(b, not_equal(b, y, number(b, y.getType(), 0)),
                                              not_equal(b, y, number(b, y.getType(), -1)));
  const Value divisor = choose(b, is_safe, y, number(b, y.getType(), 1));
  const auto [quotient, remainder] = rounded_down(
      b, {arith::DivSIOp::create(b, x, divisor), arith::RemSIOp::create(b, x, divisor)}, divisor);
  return {choose(b, is_safe, quotient, arith::MulIOp::create(b, x, y)), remainder};
}

/// The quotient comes from the exact remainder, as `floor(x / y)` would make 1 // 0.1 ten.
Division divide_reals_down(Builder& b, Value x, Value y) {
  const Value zero = number(b, x.getType(), 0);
  const Value exact = arith::RemFOp::create(b, x, y);
  const auto [nearly_whole, remainder] =
      rounded_down(b, {arith::DivFOp::create(b, arith::SubFOp::create(b, x, exact), y), exact}, y);

  const Value below = math::FloorOp::create(b, nearly_whole);
  const Value is_nearer_above =
      less(b, number(b, x.getType(), 0.5), arith::SubFOp::create(b, nearly_whole, below));
  const Value above = arith::AddFOp::create(b, below, number(b, x.getType(), 1));
  const Value ratio = arith::DivFOp::create(b, x, y);
  const Value whole = math::CopySignOp::create(b, choose(b, is_nearer_above, above, below), ratio);
  return {choose(b, not_equal(b, y, zero), whole, ratio),
          math::CopySignOp::create(b, remainder, y)};
}

Division divide_down(Builder& b, Value x, Value y) {
  return is_float(x) ? divide_reals_down(b, x, y) : divide_integers_down(b, x, y);
}

/// LLVM leaves a value out of range undefined. It becomes the lowest integer, as in NumPy on x86.
Value float_to_integer(Builder& b, Value x, mlir::Type to) {
  const double bound = std::ldexp(1, static_cast<int>(to.getIntOrFloatBitWidth()) - 1);
  const Value size = math::AbsFOp::create(b, x);
  const Value fits = arith::CmpFOp::create(b, FloatTest::OLT, size, number(b, x.getType(), bound));
  const Value converted = arith::FPToSIOp::create(b, to, x);
  return arith::SelectOp::create(b, fits, converted, number(b, to, -bound));
}

}  // namespace

mlir::Type value_type(Builder& b, DType dtype) {
  return dtype == DType::boolean ? b.getI1Type() : memory_type(b, dtype);
}

mlir::Type memory_type(Builder& b, DType dtype) {
  if (is_floating(dtype) && !is_half(dtype))
    return dtype == DType::f32 ? b.getF32Type() : b.getF64Type();
  return b.getIntegerType(static_cast<unsigned>(8 * size_of(dtype)));
}

Value emit_constant(Builder& b, mlir::Type type, ByteView element) {
  std::uint64_t word = 0;
  std::memcpy(&word, element.data(), std::min(element.size(), sizeof word));
  const llvm::APInt bits(type.getIntOrFloatBitWidth(), word);
  if (auto real = mlir::dyn_cast<mlir::FloatType>(type)) {
    const llvm::APFloat value(real.getFloatSemantics(), bits);
    return arith::ConstantOp::create(b, b.getFloatAttr(type, value));
  }
  return arith::ConstantOp::create(b, b.getIntegerAttr(type, bits));
}

Value emit_convert(Builder& b, Value x, mlir::Type to) {
  const mlir::Type from = x.getType();
  if (from == to) return x;
  if (to.isInteger(1)) return not_equal(b, x, number(b, from, 0));
  const bool widens = to.getIntOrFloatBitWidth() > from.getIntOrFloatBitWidth();
  if (from.isFloat()) {
    if (!to.isFloat()) return float_to_integer(b, x, to);
    if (widens) return arith::ExtFOp::create(b, to, x);
    return arith::TruncFOp::create(b, to, x);
  }
  if (is_bool(x) && to.isFloat()) return arith::UIToFPOp::create(b, to, x);
  if (is_bool(x)) return arith::ExtUIOp::create(b, to, x);
  if (to.isFloat()) return arith::SIToFPOp::create(b, to, x);
  if (widens) return arith::ExtSIOp::create(b, to, x);
  return arith::TruncIOp::create(b, to, x);
}

Value emit_scalar_op(Builder& b, Op op, DType first, DType result, mlir::ValueRange operands) {
  const Value x = operands.front();
  const Value y = operands.back();
  switch (op) {
    case Op::convert:
      if (is_half(first)) return emit_half_to_f32(b, x, first);
      if (!is_half(result)) return emit_convert(b, x, value_type(b, result));
      return emit_f32_to_half(b, first == DType::f64 ? emit_round_to_odd(b, x) : x, result);
    case Op::negative: return negative(b, x);
    case Op::abs: return absolute(b, x);
    case Op::exp: return math::ExpOp::create(b, x);
    case Op::log: return math::LogOp::create(b, x);
    case Op::log1p: return math::Log1pOp::create(b, x);
    case Op::sqrt: return math::SqrtOp::create(b, x);
    case Op::sin: return math::SinOp::create(b, x);
    case Op::cos: return math::CosOp::create(b, x);
    case Op::tanh: return math::TanhOp::create(b, x);
    case Op::sigmoid: return sigmoid(b, x);
    case Op::add: return by_type<arith::AddFOp, arith::AddIOp, arith::OrIOp>(b, x, y);
    case Op::subtract: return by_type<arith::SubFOp, arith::SubIOp>(b, x, y);
    case Op::multiply: return by_type<arith::MulFOp, arith::MulIOp, arith::AndIOp>(b, x, y);
    case Op::divide: return arith::DivFOp::create(b, x, y);
    case Op::floor_divide: return divide_down(b, x, y).quotient;
    case Op::remainder: return divide_down(b, x, y).remainder;
    case Op::pow: return by_type<math::PowFOp, math::IPowIOp>(b, x, y);
    case Op::minimum: return by_type<arith::MinimumFOp, arith::MinSIOp, arith::AndIOp>(b, x, y);
    case Op::maximum: return by_type<arith::MaximumFOp, arith::MaxSIOp, arith::OrIOp>(b, x, y);
    case Op::equal: return compare(b, x, y, FloatTest::OEQ, IntegerTest::eq, IntegerTest::eq);
    case Op::not_equal: return not_equal(b, x, y);
    case Op::less: return less(b, x, y);
    case Op::less_equal:
      return compare(b, x, y, FloatTest::OLE, IntegerTest::sle, IntegerTest::ule);
    case Op::where: return arith::SelectOp::create(b, x, operands[1], y);
    case Op::erf: return math::ErfOp::create(b, x);
    case Op::shift_right: return arith::ShRUIOp::create(b, x, y);
    case Op::threefry: return emit_threefry(b, x, y);
    default: fail(ErrorCode::compile_failed, "{} is not elementwise", info(op).name);
  }
}

}  // namespace jitkeep::codegen
