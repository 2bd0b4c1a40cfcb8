#include "jit/mlir/graph/vector_memory.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

namespace jitkeep::codegen {
namespace {

using mlir::Value;
namespace vector = mlir::vector;

Value position(Builder& b, const Lanes& lanes, std::int64_t lane) {
  const Value stride = as_index(b, lanes.stride);
  const Value distance = b.createOrFold<mlir::arith::MulIOp>(stride, index_constant(b, lane));
  return b.createOrFold<mlir::arith::AddIOp>(lanes.first, distance);
}

Value reversed(Builder& b, Value x) {
  const auto mask = llvm::to_vector(llvm::reverse(llvm::seq(lane_count(x))));
  return vector::ShuffleOp::create(b, x, x, mask);
}

mlir::VectorType vector_of(Value memory, std::int64_t lanes) {
  return mlir::VectorType::get({lanes},
                               mlir::cast<mlir::MemRefType>(memory.getType()).getElementType());
}

/// Plain loads: gather instructions are no faster on most processors.
Value load_each(Builder& b, Value memory, std::int64_t lanes,
                llvm::function_ref<Value(std::int64_t lane)> position_of) {
  llvm::SmallVector<Value> elements;
  for (std::int64_t lane = 0; lane < lanes; ++lane) {
    elements.push_back(mlir::memref::LoadOp::create(b, memory, position_of(lane)));
  }
  return vector::FromElementsOp::create(b, vector_of(memory, lanes), elements);
}

}  // namespace

Value load_lanes(Builder& b, const Lanes& lanes) {
  const mlir::VectorType type = vector_of(lanes.memory, lanes.count);
  const std::optional<std::int64_t> stride = mlir::getConstantIntValue(lanes.stride);
  if (stride == 0) {
    return splat(b, mlir::memref::LoadOp::create(b, lanes.memory, lanes.first), lanes.count);
  }
  if (stride == 1) return vector::LoadOp::create(b, type, lanes.memory, lanes.first);
  if (stride == -1) {
    const Value lowest = position(b, lanes, lanes.count - 1);
    return reversed(b, vector::LoadOp::create(b, type, lanes.memory, lowest));
  }
  return load_each(b, lanes.memory, lanes.count,
                   [&](std::int64_t lane) { return position(b, lanes, lane); });
}

Value gather_lanes(Builder& b, Value memory, Value positions) {
  return load_each(b, memory, lane_count(positions), [&](std::int64_t lane) -> Value {
    return vector::ExtractOp::create(b, positions, lane);
  });
}

void store_lanes(Builder& b, const Lanes& lanes, Value vector) {
  if (mlir::getConstantIntValue(lanes.stride) == 1) {
    vector::StoreOp::create(b, vector, lanes.memory, lanes.first);
    return;
  }
  for (std::int64_t lane = 0; lane < lanes.count; ++lane) {
    const Value element = vector::ExtractOp::create(b, vector, lane);
    mlir::memref::StoreOp::create(b, element, lanes.memory, position(b, lanes, lane));
  }
}

Value as_index(Builder& b, mlir::OpFoldResult number) {
  if (const auto fixed = mlir::getConstantIntValue(number)) return index_constant(b, *fixed);
  return mlir::cast<Value>(number);
}

Value index_constant(Builder& b, std::int64_t value) {
  return mlir::arith::ConstantOp::create(b, b.getIndexAttr(value));
}

Value splat(Builder& b, Value scalar, std::int64_t lanes) {
  return b.createOrFold<vector::BroadcastOp>(mlir::VectorType::get({lanes}, scalar.getType()),
                                             scalar);
}

std::int64_t lane_count(Value vector) {
  return mlir::cast<mlir::VectorType>(vector.getType()).getNumElements();
}

Value take_lanes(Builder& b, Value vector, std::int64_t first, std::int64_t count, Value padding) {
  llvm::SmallVector<std::int64_t> mask;
  for (std::int64_t lane = first; lane < first + count; ++lane) {
    mask.push_back(std::min(lane, lane_count(vector)));
  }
  return b.createOrFold<vector::ShuffleOp>(vector, padding, mask);
}

}  // namespace jitkeep::codegen
