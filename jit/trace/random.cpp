#include <cmath>
#include <numbers>

#include <jitkeep/ops.h>
#include <jitkeep/random.h>

#include "jit/trace/operation.h"
#include "jit/trace/promotion.h"

namespace jitkeep {
namespace {

/// Keeps a key's children apart from its own bits.
constexpr std::int64_t kFoldingTweak = 0x243F6A8885A308D3;

Tensor on_i64s(const Operation& operation, Op op, const Operand& a, const Operand& b) {
  for (const DType dtype : {a.dtype(), b.dtype()}) {
    if (is_integer(dtype)) continue;
    operation.fail(ErrorCode::wrong_dtype, "it takes integers, not {}", name_of(dtype));
  }
  const NodeType type{DType::i64, operation.broadcast(extents_of(a), extents_of(b))};
  return operation.add(op, type, {operation.coerce(a, type), operation.coerce(b, type)});
}

Tensor bits_at(const Operation& operation, const Operand& key, const Tensor& counters) {
  if (!extents_of(key).empty()) operation.fail(ErrorCode::shape_mismatch, "a key must have rank 0");
  return on_i64s(operation, Op::threefry, key, counters);
}

/// From as many of the highest bits as the dtype holds exactly, so that 1 is never reached.
Tensor fraction(const Operation& operation, const Tensor& bits, DType dtype) {
  const int digits = dtype == DType::f64   ? 53
                     : dtype == DType::f32 ? 24
                     : dtype == DType::f16 ? 11
                                           : 8;
  Tensor whole = on_i64s(operation, Op::shift_right, bits, 64 - digits);
  if (dtype != DType::f64) whole = whole.astype(DType::i32);  // Most CPUs convert those faster.
  return (whole.astype(working_real(dtype)) * std::ldexp(1.0, -digits)).astype(dtype);
}

void check_is_floating(const Operation& operation, DType dtype) {
  if (is_floating(dtype)) return;
  operation.fail(ErrorCode::wrong_dtype, "it gives floating-point numbers, not {}", name_of(dtype));
}

}  // namespace

Tensor fold_in(const Operand& key, const Operand& data) {
  const Operation operation("fold_in", {key, data});
  return on_i64s(operation, Op::threefry, on_i64s(operation, Op::add, key, kFoldingTweak), data);
}

Tensor random_bits(const Operand& key, const Shape& shape) {
  const Operation operation("random_bits", {key});
  return bits_at(operation, key, operation.counting(operation.shape(shape)));
}

Tensor random_uniform(const Operand& key, const Shape& shape, DType dtype) {
  const Operation operation("random_uniform", {key});
  check_is_floating(operation, dtype);
  const Tensor counters = operation.counting(operation.shape(shape));
  return fraction(operation, bits_at(operation, key, counters), dtype);
}

// Box and Muller's transform, of counters 2i and 2i + 1.
Tensor random_normal(const Operand& key, const Shape& shape, DType dtype) {
  const Operation operation("random_normal", {key});
  check_is_floating(operation, dtype);
  const Tensor even = 2 * operation.counting(operation.shape(shape));
  const auto uniform = [&](const Tensor& counters) {
    return fraction(operation, bits_at(operation, key, counters), working_real(dtype));
  };
  const Tensor radius = sqrt(-2 * log(1 - uniform(even)));
  return (radius * cos(2 * std::numbers::pi * uniform(even + 1))).astype(dtype);
}

}  // namespace jitkeep
