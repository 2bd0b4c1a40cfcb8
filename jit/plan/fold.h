// How every back end folds the terms of a reduction.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "jit/graph/graph.h"

namespace jitkeep {

/// The value that leaves every other unchanged.
inline Bytes neutral_element(Op combiner, DType dtype) {
  if (combiner == Op::add) return element_bytes(dtype, 0);
  const bool lowest = combiner == Op::maximum;
  if (dtype == DType::boolean) return element_bytes(dtype, lowest ? 0 : 1);
  if (is_floating(dtype)) return element_bytes(dtype, lowest ? -HUGE_VAL : HUGE_VAL);
  const std::int64_t highest = dtype == DType::i32 ? std::numeric_limits<std::int32_t>::max()
                                                   : std::numeric_limits<std::int64_t>::max();
  return element_bytes(dtype, lowest ? -highest - 1 : highest);
}

// A sum of floats adds its terms in blocks, and the blocks by Kahan's method, so that its error
// does not grow with its length. A sum of one or two blocks gives the same bits without the method.
/// As many as NumPy adds in a row.
inline constexpr std::int64_t kTermsOfBlock = 16;
/// For a matmul's tile of totals, which leaves no registers for the method. So does BLAS.
inline constexpr std::int64_t kTermsOfTiledBlock = 256;
/// By four vectors, it fills the registers of AVX-512.
inline constexpr std::int64_t kRowsOfLargestTile = 6;

/// Says in which order one sum adds its terms, at given lengths. Two kernels for one back end
/// give the same bits for a sum if these are equal.
using SumOrder = std::array<std::int64_t, 3>;

}  // namespace jitkeep
