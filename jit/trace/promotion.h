// NumPy 2's rules for the dtype of a result.
#pragma once

#include <algorithm>

#include <jitkeep/dtype.h>
#include <jitkeep/tensor.h>

namespace jitkeep {

constexpr bool is_integer(DType dtype) { return dtype == DType::i32 || dtype == DType::i64; }

constexpr DType promote(DType a, DType b) {
  // An f32 cannot hold every i32.
  if ((is_integer(a) && is_floating(b)) || (is_floating(a) && is_integer(b))) return DType::f64;
  return std::max(a, b);
}

/// A number yields to a tensor of its own kind, and to anything of a higher one.
inline DType promote(const Operand& a, const Operand& b) {
  const auto kind = [](DType dtype) { return is_floating(dtype) ? 2 : int{is_integer(dtype)}; };
  const auto yields = [&](const Operand& number, const Operand& other) {
    if (number.tensor() != nullptr) return false;
    return other.tensor() != nullptr ? kind(number.dtype()) <= kind(other.dtype())
                                     : kind(number.dtype()) < kind(other.dtype());
  };
  if (yields(a, b)) return b.dtype();
  if (yields(b, a)) return a.dtype();
  return promote(a.dtype(), b.dtype());
}

}  // namespace jitkeep
