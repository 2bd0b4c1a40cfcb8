#pragma once

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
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

template <class T>
Array awkward_and_ordinary_numbers() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> numbers{Limits::quiet_NaN()};
  std::vector<T> sizes{
      0, 1, Limits::infinity(), Limits::denorm_min(), Limits::min(), Limits::max()};
  for (int step = -600; step < 300; ++step) sizes.push_back(static_cast<T>(std::exp(step / 30.0)));
  for (const T size : sizes) numbers.insert(numbers.end(), {size, -size});
  return Array::copy_of(numbers, {numbers.size()});
}

inline std::vector<std::pair<std::string, Tensor (*)(const Tensor&)>> real_functions() {
  return {{"exp", exp}, {"log", log},   {"log1p", log1p},     {"sqrt", sqrt}, {"sin", sin},
          {"cos", cos}, {"tanh", tanh}, {"sigmoid", sigmoid}, {"erf", erf}};
}

inline std::vector<float> floats(const Array& array) { return array.to_vector<float>(); }

/// Of each element, with one form for all NaNs.
inline std::vector<std::uint64_t> bits_of(const Array& array) {
  std::vector<std::uint64_t> bits;
  const auto append = [&]<class T>(const std::vector<T>& values) {
    for (const T value : values) {
      const auto wide = static_cast<double>(value);
      bits.push_back(std::is_integral_v<T>
                         ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value))
                         : std::bit_cast<std::uint64_t>(std::isnan(wide) ? NAN : wide));
    }
  };
  if (array.dtype() == DType::boolean) append(array.to_vector<bool>());
  if (array.dtype() == DType::i32) append(array.to_vector<std::int32_t>());
  if (array.dtype() == DType::i64) append(array.to_vector<std::int64_t>());
  if (array.dtype() == DType::f32) append(array.to_vector<float>());
  if (array.dtype() == DType::f64) append(array.to_vector<double>());
  EXPECT_EQ(bits.size(), array.size()) << "halves are not compared";
  return bits;
}

inline Tensor total(const Tensor& x) { return sum(x); }

/// What `total` gives for `counting({length})`.
inline float total_of_counting(int length) { return static_cast<float>(length * (length - 1)) / 2; }

}  // namespace jitkeep::test
