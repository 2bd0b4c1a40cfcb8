#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <numeric>
#include <vector>

#include <jitkeep/jitkeep.h>

#include "helpers/errors.h"

namespace jitkeep::test {

using testing::ElementsAre;
using testing::HasSubstr;

inline Config without_disk(Config config = {}) {
  config.disk_limit = 0;
  return config;
}

/// 0, 1, 2, ... in row-major order.
template <class T = float>
Array counting(const Shape& shape, T first = 0) {
  std::vector<T> values(
      std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies()));
  std::iota(values.begin(), values.end(), first);
  return Array::copy_of(values, shape);
}

inline std::vector<float> floats(const Array& array) { return array.to_vector<float>(); }

inline Tensor total(const Tensor& x) { return sum(x); }

/// What `total` gives for `counting({length})`.
inline float total_of_counting(int length) { return static_cast<float>(length * (length - 1)) / 2; }

}  // namespace jitkeep::test
