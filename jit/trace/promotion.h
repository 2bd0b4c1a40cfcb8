// NumPy 2's rules for the dtype of a result.
#pragma once

#include <algorithm>

#include <jitkeep/dtype.h>
#include <jitkeep/tensor.h>

#include "jit/trace/trace.h"

namespace jitkeep {

constexpr bool is_integer(DType dtype) { return dtype == DType::i32 || dtype == DType::i64; }

constexpr DType promote(DType a, DType b) {
  // An f32 cannot hold every i32.
  if ((is_integer(a) && is_floating(b)) || (is_floating(a) && is_integer(b))) return DType::f64;
  if (a == b || a == DType::boolean || b == DType::boolean) return std::max(a, b);
  return std::max(is_half(a) ? DType::f32 : a, is_half(b) ? DType::f32 : b);
}

/// A number or Length, or a loop's index.
inline bool is_weak(const Operand& operand) {
  return operand.tensor() == nullptr || Trace::is_weak(*operand.tensor());
}

/// A number yields to a tensor of its own kind, and to anything of a higher one.
inline DType promote(const Operand& a, const Operand& b) {
  const auto kind = [](DType dtype) { return is_floating(dtype) ? 2 : int{is_integer(dtype)}; };
  const auto yields = [&](const Operand& number, const Operand& other) {
    if (!is_weak(number)) return false;
    return is_weak(other) ? kind(number.dtype()) < kind(other.dtype())
                          : kind(number.dtype()) <= kind(other.dtype());
  };
  if (yields(a, b)) return b.dtype();
  if (yields(b, a)) return a.dtype();
  return promote(a.dtype(), b.dtype());
}

/// What a function of several steps computes in, so that a half is rounded only once.
constexpr DType working_real(DType dtype) {
  if (!is_floating(dtype)) return DType::f64;
  return is_half(dtype) ? DType::f32 : dtype;
}

/// What such a function gives.
constexpr DType real_result(DType dtype) { return is_floating(dtype) ? dtype : DType::f64; }

}  // namespace jitkeep
