#include "jit/mlir/vector_memory.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

namespace jitkeep::codegen {
namespace {

using mlir::Value;
namespace vector = mlir::vector;

Value position(Builder& b, const Lanes& lanes, std::int64_t lane) {
  return b.createOrFold<mlir::arith::AddIOp>(lanes.first, index_constant(b, lane * lanes.stride));
}

Value reversed(Builder& b, Value x) {
  const auto mask = llvm::to_vector(llvm::reverse(llvm::seq(lane_count(x))));
  return vector::ShuffleOp::create(b, x, x, mask);
}

}  // namespace

Value load_lanes(Builder& b, const Lanes& lanes) {
  const auto type = mlir::VectorType::get(
      {lanes.count}, mlir::cast<mlir::MemRefType>(lanes.memory.getType()).getElementType());
  if (lanes.stride == 0) {
    return splat(b, mlir::memref::LoadOp::create(b, lanes.memory, lanes.first), lanes.count);
  }
  if (lanes.stride == 1) return vector::LoadOp::create(b, type, lanes.memory, lanes.first);
  if (lanes.stride == -1) {
    const Value lowest = position(b, lanes, lanes.count - 1);
    return reversed(b, vector::LoadOp::create(b, type, lanes.memory, lowest));
  }
  // Plain loads: gather instructions are no faster on most processors.
  llvm::SmallVector<Value> elements;
  for (std::int64_t lane = 0; lane < lanes.count; ++lane) {
    elements.push_back(mlir::memref::LoadOp::create(b, lanes.memory, position(b, lanes, lane)));
  }
  return vector::FromElementsOp::create(b, type, elements);
}

void store_lanes(Builder& b, const Lanes& lanes, Value vector) {
  if (lanes.stride == 1) {
    vector::StoreOp::create(b, vector, lanes.memory, lanes.first);
    return;
  }
  for (std::int64_t lane = 0; lane < lanes.count; ++lane) {
    const Value element = vector::ExtractOp::create(b, vector, lane);
    mlir::memref::StoreOp::create(b, element, lanes.memory, position(b, lanes, lane));
  }
}

Value index_constant(Builder& b, std::int64_t value) {
  return mlir::arith::ConstantIndexOp::create(b, b.getLoc(), value);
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
