#include <utility>

#include <jitkeep/ops.h>

#include "jit/trace/gradients/pullback.h"
#include "jit/trace/promotion.h"

namespace jitkeep {
namespace {

/// A stack of matrices, as a shape.
struct Matrices {
  explicit Matrices(const Extents& shape)
      : batch(shape.begin(), shape.end() - 2), rows(shape.end()[-2]), columns(shape.back()) {}

  Extents batch;
  Extent rows;
  Extent columns;
};

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  const Operation operation("matmul", {a, b});
  if (a.rank() == 0 || b.rank() == 0) {
    operation.fail(ErrorCode::shape_mismatch, "each side needs an axis; use * for a scalar");
  }
  const Tensor left = a.rank() == 1 ? operation.reshaped(a, {1, extents_of(a)[0]}) : a;
  const Tensor right = b.rank() == 1 ? operation.reshaped(b, {extents_of(b)[0], 1}) : b;
  const auto [left_batch, rows, inner] = Matrices(extents_of(left));
  const auto [right_batch, depth, columns] = Matrices(extents_of(right));
  operation.require_equal(inner, depth, "the inner lengths {} and {} differ", inner, depth);

  const DType dtype = promote(a.dtype(), b.dtype());
  const DType working = is_half(dtype) ? DType::f32 : dtype;
  const Extents batch = operation.broadcast(left_batch, right_batch);
  const auto stacked = [&](const Tensor& side, const Extents& matrix) {
    // Converted first, so that no copy is made for each member of the batch.
    return operation.coerce(operation.converted(side, working), {working, joined(batch, matrix)});
  };
  const NodeType type{dtype, joined(batch, {rows, columns})};
  const Tensor product =
      inner == 0 || depth == 0
          ? operation.coerce(0, type)
          : operation.add(Op::matmul, type,
                          {stacked(left, {rows, inner}), stacked(right, {depth, columns})});

  Extents shape = batch;
  if (a.rank() > 1) shape.push_back(rows);
  if (b.rank() > 1) shape.push_back(columns);
  return operation.reshaped(product, shape);
}

Tensor pull_matmul(const Pullback& p) {
  Axes flipped = all_axes(p.x);
  std::swap(flipped[-1], flipped[-2]);
  const Tensor other = transpose(p.other(), flipped);
  return p.position == 0 ? matmul(p.g, other) : matmul(other, p.g);
}

}  // namespace jitkeep
