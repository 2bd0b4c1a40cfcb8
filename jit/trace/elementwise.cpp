#include <jitkeep/ops.h>

#include "jit/trace/operation.h"
#include "jit/trace/promotion.h"

namespace jitkeep {
namespace {

/// A Length or a loop's index, or arithmetic on those: a number, but for being unknown.
bool is_like_index(const Operand& operand) {
  return std::holds_alternative<Length>(operand.value()) ||
         (operand.tensor() != nullptr && is_weak(operand));
}

DType working_dtype(const Operation& operation, Op op, DType common) {
  const Typing typing = info(op).typing;
  if (common == DType::boolean && (typing == Typing::numeric || typing == Typing::real)) {
    operation.fail(ErrorCode::wrong_dtype, "it is not defined for bool; convert with astype");
  }
  return typing == Typing::real ? real_result(common) : common;
}

Tensor unary(Op op, const Tensor& x) {
  const Operation operation(info(op).name, {x});
  const NodeType type{working_dtype(operation, op, x.dtype()), extents_of(x)};
  return Trace::with_weakness(operation.add(op, type, {operation.coerce(x, type)}), is_weak(x));
}

Tensor binary(const Operation& operation, Op op, const Operand& a, const Operand& b, DType common) {
  const NodeType type{working_dtype(operation, op, common),
                      operation.broadcast(extents_of(a), extents_of(b))};
  const DType result = info(op).typing == Typing::comparison ? DType::boolean : type.dtype;
  const bool weak = is_weak(a) && is_weak(b) && (is_like_index(a) || is_like_index(b));
  return Trace::with_weakness(operation.add(op, {result, type.shape},
                                            {operation.coerce(a, type), operation.coerce(b, type)}),
                              weak);
}

Tensor binary(Op op, const Operand& a, const Operand& b) {
  return binary(Operation(info(op).name, {a, b}), op, a, b, promote(a, b));
}

Tensor combine_masks(std::string_view name, Op op, const Operand& a, const Operand& b) {
  const Operation operation(name, {a, b});
  if (promote(a, b) != DType::boolean) {
    operation.fail(ErrorCode::wrong_dtype, "it is defined only for bool");
  }
  return binary(operation, op, a, b, DType::boolean);
}

bool is_number(const Operand& operand, double number) {
  if (const auto* const real = std::get_if<double>(&operand.value())) return *real == number;
  const auto* const integer = std::get_if<std::int64_t>(&operand.value());
  return integer != nullptr && static_cast<double>(*integer) == number;
}

}  // namespace

Tensor add(const Operand& a, const Operand& b) { return binary(Op::add, a, b); }
Tensor subtract(const Operand& a, const Operand& b) { return binary(Op::subtract, a, b); }
Tensor multiply(const Operand& a, const Operand& b) { return binary(Op::multiply, a, b); }
Tensor divide(const Operand& a, const Operand& b) { return binary(Op::divide, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return binary(Op::minimum, a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return binary(Op::maximum, a, b); }
Tensor remainder(const Operand& a, const Operand& b) { return binary(Op::remainder, a, b); }
Tensor floor_divide(const Operand& a, const Operand& b) { return binary(Op::floor_divide, a, b); }

Tensor pow(const Operand& base, const Operand& exponent) {
  const Operation operation("pow", {base, exponent});
  const DType dtype = promote(base, exponent);
  const auto* const integer = std::get_if<std::int64_t>(&exponent.value());
  if (is_integer(dtype) && integer != nullptr && *integer < 0) {
    operation.fail(ErrorCode::wrong_dtype, "an integer has no negative power; convert with astype");
  }
  if (is_number(exponent, 2)) return binary(operation, Op::multiply, base, base, dtype);
  return binary(operation, Op::pow, base, exponent, dtype);
}

Tensor negative(const Tensor& x) { return unary(Op::negative, x); }
Tensor abs(const Tensor& x) { return unary(Op::abs, x); }
Tensor exp(const Tensor& x) { return unary(Op::exp, x); }
Tensor log(const Tensor& x) { return unary(Op::log, x); }
Tensor log1p(const Tensor& x) { return unary(Op::log1p, x); }
Tensor sqrt(const Tensor& x) { return unary(Op::sqrt, x); }
Tensor sin(const Tensor& x) { return unary(Op::sin, x); }
Tensor cos(const Tensor& x) { return unary(Op::cos, x); }
Tensor tanh(const Tensor& x) { return unary(Op::tanh, x); }
Tensor sigmoid(const Tensor& x) { return unary(Op::sigmoid, x); }
Tensor erf(const Tensor& x) { return unary(Op::erf, x); }

Tensor equal(const Operand& a, const Operand& b) { return binary(Op::equal, a, b); }
Tensor not_equal(const Operand& a, const Operand& b) { return binary(Op::not_equal, a, b); }
Tensor less(const Operand& a, const Operand& b) { return binary(Op::less, a, b); }
Tensor less_equal(const Operand& a, const Operand& b) { return binary(Op::less_equal, a, b); }

Tensor greater(const Operand& a, const Operand& b) {
  return binary(Operation("greater", {a, b}), Op::less, b, a, promote(a, b));
}

Tensor greater_equal(const Operand& a, const Operand& b) {
  return binary(Operation("greater_equal", {a, b}), Op::less_equal, b, a, promote(a, b));
}

Tensor logical_and(const Operand& a, const Operand& b) {
  return binary(Operation("logical_and", {a, b}), Op::multiply, a, b, DType::boolean);
}

Tensor logical_or(const Operand& a, const Operand& b) {
  return binary(Operation("logical_or", {a, b}), Op::add, a, b, DType::boolean);
}

Tensor operator&(const Operand& a, const Operand& b) {
  return combine_masks("bitwise_and", Op::multiply, a, b);
}

Tensor operator|(const Operand& a, const Operand& b) {
  return combine_masks("bitwise_or", Op::add, a, b);
}

Tensor logical_not(const Tensor& x) {
  return binary(Operation("logical_not", {x}), Op::equal, x, false, DType::boolean);
}

Tensor where(const Operand& condition, const Operand& a, const Operand& b) {
  const Operation operation("where", {condition, a, b});
  const Extents shape =
      operation.broadcast(extents_of(condition), operation.broadcast(extents_of(a), extents_of(b)));
  const NodeType type{promote(a, b), shape};
  return operation.add(Op::where, type,
                       {operation.coerce(condition, {DType::boolean, shape}),
                        operation.coerce(a, type), operation.coerce(b, type)});
}

Tensor astype(const Tensor& x, DType dtype) {
  const Operation operation("astype", {x});
  operation.check_dtype(dtype);
  return operation.converted(x, dtype);
}

Tensor Tensor::astype(DType dtype) const { return jitkeep::astype(*this, dtype); }

}  // namespace jitkeep
