// How every back end folds the terms of a reduction.
#pragma once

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

/// A running f32 sum of more terms than this would be far less exact than NumPy's pairwise one.
inline constexpr std::int64_t kLongestF32Sum = 128;
/// A matmul would lose its fused multiply-adds, and so waits until the error nears 1e-4.
inline constexpr std::int64_t kLongestF32Product = 4096;

// Any other long sum of floats adds its terms in blocks, and the blocks by Kahan's method, so that
// its error does not grow with its length.
/// As many as NumPy adds in a row.
inline constexpr std::int64_t kTermsOfBlock = 16;
/// For a matmul's tile of totals, which leaves no registers for the method. So does BLAS.
inline constexpr std::int64_t kTermsOfTiledBlock = 256;

}  // namespace jitkeep
