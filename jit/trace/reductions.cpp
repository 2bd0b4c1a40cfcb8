#include <jitkeep/ops.h>

#include "jit/trace/operation.h"
#include "jit/trace/promotion.h"

namespace jitkeep {
namespace {

/// How a tensor's axes divide into those that are reduced and those that stay.
struct Split {
  std::vector<std::int64_t> reduced;
  std::int64_t terms = 1;  ///< In each element of the result.
  Shape remaining;
  Shape with_ones;
};

Split split(const Operation& operation, const Shape& shape, const Axes& axes) {
  const auto named = operation.axis_set(axes, shape.size());
  Split parts;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    parts.with_ones.push_back(named.at(axis) ? 1 : shape[axis]);
    if (named.at(axis)) {
      parts.reduced.push_back(static_cast<std::int64_t>(axis));
      parts.terms *= shape[axis];
    } else {
      parts.remaining.push_back(shape[axis]);
    }
  }
  return parts;
}

Tensor reduce(const Operation& operation, Op op, const Tensor& x, DType dtype, const Split& parts) {
  const TensorType type{dtype, parts.remaining};
  if (parts.terms == 0) {
    if (op != Op::sum) operation.fail(ErrorCode::shape_mismatch, "an empty axis has no extreme");
    return operation.coerce(0, type);
  }
  Tensor terms = operation.coerce(x, {dtype, x.shape()});
  if (parts.reduced.empty()) return terms;
  return operation.add(op, type, {terms}, parts.reduced);
}

Tensor reduce(Op op, const Tensor& x, DType dtype, const Axes& axes, bool keepdims) {
  const Operation operation(info(op).name, {x});
  const Split parts = split(operation, x.shape(), axes);
  const Tensor result = reduce(operation, op, x, dtype, parts);
  return operation.reshaped(result, keepdims ? parts.with_ones : parts.remaining);
}

Axes all_axes(const Tensor& x) {
  Axes axes;
  while (axes.size() < x.rank()) axes.push_back(std::ssize(axes));
  return axes;
}

Shape appended(Shape shape, const Dims& more) {
  for (const std::int64_t extent : more) shape.push_back(extent);
  return shape;
}

Shape batch_axes(const Shape& shape) {
  Shape batch;
  while (batch.size() + 2 < shape.size()) batch.push_back(shape[batch.size()]);
  return batch;
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axis, bool keepdims) {
  return reduce(Op::sum, x, is_floating(x.dtype()) ? x.dtype() : DType::i64, axis, keepdims);
}

Tensor max(const Tensor& x, const Axes& axis, bool keepdims) {
  return reduce(Op::max, x, x.dtype(), axis, keepdims);
}

Tensor min(const Tensor& x, const Axes& axis, bool keepdims) {
  return reduce(Op::min, x, x.dtype(), axis, keepdims);
}

Tensor mean(const Tensor& x, const Axes& axis, bool keepdims) {
  const Operation operation("mean", {x});
  const Split parts = split(operation, x.shape(), axis);
  const DType dtype = is_floating(x.dtype()) ? x.dtype() : DType::f64;
  const Tensor total = reduce(operation, Op::sum, x, dtype, parts);
  return operation.reshaped(total, keepdims ? parts.with_ones : parts.remaining) / parts.terms;
}

Tensor sum(const Tensor& x) { return sum(x, all_axes(x)); }
Tensor mean(const Tensor& x) { return mean(x, all_axes(x)); }
Tensor max(const Tensor& x) { return max(x, all_axes(x)); }
Tensor min(const Tensor& x) { return min(x, all_axes(x)); }

Tensor matmul(const Tensor& a, const Tensor& b) {
  const Operation operation("matmul", {a, b});
  if (a.rank() == 0 || b.rank() == 0) {
    operation.fail(ErrorCode::shape_mismatch, "each side needs an axis; use * for a scalar");
  }
  const Tensor left = a.rank() == 1 ? operation.reshaped(a, {1, a.shape()[0]}) : a;
  const Tensor right = b.rank() == 1 ? operation.reshaped(b, {b.shape()[0], 1}) : b;
  const std::int64_t rows = left.shape()[left.rank() - 2];
  const std::int64_t inner = left.shape()[left.rank() - 1];
  const std::int64_t columns = right.shape()[right.rank() - 1];
  if (const std::int64_t other = right.shape()[right.rank() - 2]; other != inner) {
    operation.fail(ErrorCode::shape_mismatch, "the inner lengths {} and {} differ", inner, other);
  }

  const DType dtype = promote(a.dtype(), b.dtype());
  const Shape batch = operation.broadcast(batch_axes(left.shape()), batch_axes(right.shape()));
  const auto stacked = [&](const Tensor& side, const Dims& matrix) {
    // Converted first, so that no copy is made for each member of the batch.
    const Tensor converted = operation.coerce(side, {dtype, side.shape()});
    return operation.coerce(converted, {dtype, appended(batch, matrix)});
  };
  const TensorType type{dtype, appended(batch, {rows, columns})};
  const Tensor product =
      inner == 0 ? operation.coerce(0, type)
                 : operation.add(Op::matmul, type,
                                 {stacked(left, {rows, inner}), stacked(right, {inner, columns})});

  Shape shape = batch;
  if (a.rank() > 1) shape.push_back(rows);
  if (b.rank() > 1) shape.push_back(columns);
  return operation.reshaped(product, shape);
}

}  // namespace jitkeep
