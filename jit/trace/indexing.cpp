// Reading and writing at positions that are known only at run time. Every position is clamped
// here, so a back end checks none.
#include <algorithm>

#include <jitkeep/ops.h>

#include "jit/trace/gradients/pullback.h"
#include "jit/trace/promotion.h"
#include "jit/trace/slicing.h"

namespace jitkeep {
namespace {

Tensor gather(const Operation& operation, const Tensor& x, const Tensor& positions) {
  return operation.add(Op::gather, {x.dtype(), extents_of(positions)}, {x, positions});
}

/// As i64s from 0 to `highest`.
Tensor clamped_index(const Operation& operation, const Operand& given, const Extent& length,
                     const Extent& highest) {
  if (!is_integer(given.dtype())) {
    operation.fail(ErrorCode::wrong_dtype, "an index must be an integer, not {}; use astype",
                   name_of(given.dtype()));
  }
  if (const auto* const number = std::get_if<std::int64_t>(&given.value());
      number != nullptr && length.fixed() && highest.fixed()) {
    const std::int64_t from_start = *number < 0 ? *number + *length.fixed() : *number;
    return operation.coerce(
        std::clamp<std::int64_t>(from_start, 0, std::max<std::int64_t>(*highest.fixed(), 0)),
        {DType::i64});
  }
  const Tensor index = operation.coerce(given, {DType::i64, extents_of(given)});
  const Tensor from_start = where(index < 0, index + Trace::length_of(length), index);
  return maximum(minimum(from_start, Trace::length_of(highest)), 0);
}

/// For `take`, where `what` has this length.
Tensor checked_index(const Operation& operation, const Operand& indices, const Extent& length,
                     std::string_view what) {
  operation.require_if_reached(product_of(extents_of(indices)), length, 1, "{} is empty", what);
  if (const auto* const number = std::get_if<std::int64_t>(&indices.value())) {
    const std::int64_t from_an_end = std::min(*number < 0 ? ~*number : *number, kMaxElements);
    operation.require_if_reached(1, length, from_an_end + 1, "{} has no such index", what);
  }
  return clamped_index(operation, indices, length, length - 1);
}

/// The row-major positions of a tensor's elements, as a view that takes no memory.
Tensor positions_in(const Operation& operation, const Tensor& x, const Slicing& part) {
  return part.of(operation, operation.counting(extents_of(x)));
}

Tensor positions_of_block(const Operation& operation, const Tensor& x,
                          std::span<const Operand> starts, const Extents& block) {
  if (starts.size() != x.rank() || block.size() != x.rank()) {
    operation.fail(ErrorCode::shape_mismatch,
                   "it takes a start and a length for each of {} axes, not {} and {}", x.rank(),
                   starts.size(), block.size());
  }
  const Extents& whole = extents_of(x);
  const Extents strides = contiguous_strides(whole);
  Slicing at_origin(whole);
  Tensor offset = operation.coerce(0, {DType::i64});
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    operation.require_if_reached(1, whole[axis], block[axis], "a block of {} does not fit in {}",
                                 block, whole);
    if (!extents_of(starts[axis]).empty()) {
      operation.fail(ErrorCode::shape_mismatch, "the start for axis {} must have rank 0", axis);
    }
    at_origin.narrow(axis, 0, block[axis]);
    offset += clamped_index(operation, starts[axis], whole[axis], whole[axis] - block[axis]) *
              Trace::length_of(strides[axis]);
  }
  return positions_in(operation, x, at_origin) + offset;
}

}  // namespace

Tensor iota(const Length& count, DType dtype) {
  const Operation operation("iota", {count});
  operation.check_dtype(dtype);
  return operation.converted(operation.counting(operation.shape({count})), dtype);
}

Tensor take(const Tensor& x, const Operand& indices, std::int64_t axis) {
  const Operation operation("take", {x, indices});
  const std::size_t along = operation.axis(axis, x.rank());
  const Tensor offsets =
      checked_index(operation, indices, extents_of(x)[along], fmt::format("axis {}", along)) *
      Trace::length_of(contiguous_strides(extents_of(x))[along]);

  // The rest of the tensor and the indices, each with axes of length 1 where the other's go.
  Extents inserted = extents_of(indices);
  Extents rest = extents_of(x);
  const auto place = rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(along));
  rest.insert(place, inserted.size(), 1);
  inserted.insert(inserted.end(), x.rank() - 1 - along, 1);
  const Tensor firsts = positions_in(operation, x, Slicing(extents_of(x)).narrow(along, 0, 1));
  return gather(operation, x,
                operation.reshaped(firsts, rest) + operation.reshaped(offsets, inserted));
}

Tensor take(const Tensor& x, const Operand& indices) {
  const Operation operation("take", {x, indices});
  return gather(operation, x,
                checked_index(operation, indices, product_of(extents_of(x)), "the tensor"));
}

Tensor dynamic_slice(const Tensor& x, std::span<const Operand> starts, const Shape& shape) {
  const Operation operation("dynamic_slice", joined<Operand>({x}, {starts.begin(), starts.end()}));
  return gather(operation, x, positions_of_block(operation, x, starts, operation.shape(shape)));
}

Tensor pull_gather(const Pullback& p) {
  const NodeType type{p.g.dtype(), extents_of(p.x)};
  return p.operation.add(Op::scatter_add, type, {p.operation.coerce(0, type), p.operand(1), p.g});
}

Tensor dynamic_update_slice(const Tensor& x, const Tensor& update,
                            std::span<const Operand> starts) {
  const Operation operation("dynamic_update_slice",
                            joined<Operand>({x, update}, {starts.begin(), starts.end()}));
  const Tensor positions = positions_of_block(operation, x, starts, extents_of(update));
  return operation.add(Op::scatter, type_of(x),
                       {x, positions, operation.converted(update, x.dtype())});
}

Tensor pull_scatter(const Pullback& p) {
  const Tensor positions = p.operand(1);
  if (p.position == 2) return gather(p.operation, p.g, positions);
  if (p.node.op == Op::scatter_add) return p.g;
  const Tensor zeros = p.operation.coerce(0, {p.g.dtype(), extents_of(positions)});
  return p.operation.add(Op::scatter, type_of(p.g), {p.g, positions, zeros});
}

}  // namespace jitkeep
