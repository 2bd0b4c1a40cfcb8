#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>

#include <jitkeep/dtype.h>
#include <jitkeep/shape.h>

#include "support/bytes.h"

namespace jitkeep {

/// Keeps every offset and byte count far from overflow.
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 48U;

/// Why no array can have this shape, if that is so.
std::optional<std::string> shape_problem(const Shape& shape);

/// The shape must have no problem.
std::int64_t element_count(const Shape& shape);

/// Row-major strides, in the form that `normalized` gives.
Strides contiguous_strides(const Shape& shape);

/// Zeroes the strides that are never multiplied by an index, so that equal layouts compare equal.
Strides normalized(const Shape& shape, Strides strides);

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  ByteCount bytes() const { return ByteCount{size_of(dtype)} * element_count(shape); }

  static auto fields(auto& self) { return std::tie(self.dtype, self.shape); }
  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// "f32[32, 16]"
std::string to_string(const TensorType& type);

}  // namespace jitkeep
