#include "support/shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "support/fail.h"

namespace jitkeep {

void Dims::throw_too_long() {
  fail(ErrorCode::invalid_argument, "an array or tensor has at most {} axes", kMaxRank);
}

void Dims::throw_no_such(std::int64_t index) const {
  fail(ErrorCode::invalid_argument, "{} has no axis {}", to_string(*this), index);
}

std::string to_string(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

std::string to_string(const TensorType& type) {
  return std::string(name_of(type.dtype)) + to_string(type.shape);
}

std::optional<std::string> shape_problem(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) return fmt::format("shape {} has a negative length", to_string(shape));
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count) ||
        count > kMaxElements) {
      return fmt::format("shape {} is too large", to_string(shape));
    }
  }
  return std::nullopt;
}

std::int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

Strides contiguous_strides(const Shape& shape) {
  Strides strides = shape;
  std::int64_t step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = step;
    step *= shape[axis];
  }
  return normalized(shape, strides);
}

Strides normalized(const Shape& shape, Strides strides) {
  const bool empty = element_count(shape) == 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (empty || shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

}  // namespace jitkeep
