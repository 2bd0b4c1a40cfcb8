// Moving lanes between vectors and memory.
#pragma once

#include <cstdint>

#include "jit/mlir/graph/scalar_ops.h"

namespace jitkeep::codegen {

/// `count` elements of a flat memref, `stride` apart. Nothing beyond them is touched.
struct Lanes {
  mlir::Value memory;
  mlir::Value first;
  mlir::OpFoldResult stride;
  std::int64_t count;
};

mlir::Value load_lanes(Builder& b, const Lanes& lanes);
void store_lanes(Builder& b, const Lanes& lanes, mlir::Value vector);

/// The element at each of a vector's indices.
mlir::Value gather_lanes(Builder& b, mlir::Value memory, mlir::Value positions);

mlir::Value as_index(Builder& b, mlir::OpFoldResult number);
mlir::Value index_constant(Builder& b, std::int64_t value);
mlir::Value splat(Builder& b, mlir::Value scalar, std::int64_t lanes);
std::int64_t lane_count(mlir::Value vector);

/// `count` lanes from `first` on. Those past the vector's end come from lane 0 of `padding`.
mlir::Value take_lanes(Builder& b, mlir::Value vector, std::int64_t first, std::int64_t count,
                       mlir::Value padding);

}  // namespace jitkeep::codegen
