#include "support/shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "support/fail.h"

namespace jitkeep {
namespace {

[[noreturn]] void fail_for_dynamic(std::string_view subject) {
  fail(ErrorCode::dynamic_length,
       "{} is dynamic, so it has no value as an integer while the function is traced; use "
       "Tensor::length(axis), which can stand in shapes, loop bounds and arithmetic",
       subject);
}

}  // namespace

void Dims::throw_too_long() {
  fail(ErrorCode::invalid_argument, "an array or tensor has at most {} axes", kMaxRank);
}

void Dims::throw_no_such(std::int64_t index) const {
  fail(ErrorCode::invalid_argument, "{} has no axis {}", to_string(*this), index);
}

void Dims::throw_dynamic() const { fail_for_dynamic("a length of shape " + to_string(*this)); }

std::int64_t Length::value() const {
  if (dynamic_) fail_for_dynamic("the length");
  return value_;
}

std::string to_string(const Dims& dims) {
  std::string text = "[";
  for (std::int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    const Length length = dims.length(axis);
    text.append(axis > 0 ? ", " : "")
        .append(length.is_dynamic() ? "?" : fmt::to_string(length.value()));
  }
  return text + "]";
}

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
