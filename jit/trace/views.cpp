#include <algorithm>

#include <jitkeep/ops.h>

#include "jit/trace/gradients/pullback.h"
#include "jit/trace/promotion.h"
#include "jit/trace/slicing.h"

namespace jitkeep {
namespace {

/// Python's rules: negative bounds count from the end, and bounds beyond an end are clamped. A
/// bound is left beyond an end where that leaves nothing between the two.
void narrow(Slicing& slicing, std::size_t axis, const Slice& slice) {
  const Extent extent = slicing.shape[axis];
  const auto sane = [](std::int64_t x) { return std::clamp(x, -kMaxElements, kMaxElements); };
  const std::int64_t step = sane(slice.step);
  const std::int64_t lowest = step > 0 ? 0 : -1;
  Extent highest = extent + lowest;
  const auto lower = [&](std::optional<std::int64_t> given) -> Extent {
    if (!given) return lowest;
    return *given >= 0 ? sane(*given) : (extent + sane(*given) - lowest).at_least_zero() + lowest;
  };
  const auto upper = [&](std::optional<std::int64_t> given) -> Extent {
    if (!given) return highest;
    return *given >= 0 ? highest - (highest - sane(*given)).at_least_zero() : extent + sane(*given);
  };
  const Extent low = lower(step > 0 ? slice.start : slice.stop);
  const Extent high = upper(step > 0 ? slice.stop : slice.start);
  const Extent length = (high - low).divided_up(std::abs(step));
  slicing.narrow(axis, step > 0 ? low : high, length, length == 1 ? 1 : step);
}

/// What makes the others hold as many elements as `from`, if anything does.
Extent open_length(const Operation& operation, Extents from, Extents others) {
  std::erase_if(others, [&](const Extent& length) {
    const auto same = length.fixed() ? from.end() : std::ranges::find(from, length);
    return same != from.end() && (from.erase(same), true);
  });
  const Extent count = product_of(from);
  const Extent given = product_of(others);
  if (const auto exact = count.divided_exactly(given)) return *exact;
  if (!given.fixed()) {
    operation.fail(ErrorCode::shape_mismatch, "the length for -1 would be {} / ({}); name it",
                   count, given);
  }
  return given == 0 ? 0 : count.quotient(*given.fixed());
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  const Operation operation("reshape", {x});
  Shape closed;
  std::optional<std::int64_t> open;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const Length length = shape.length(axis);
    const bool is_negative = !length.is_dynamic() && length.value() < 0;
    if (is_negative && (length.value() != -1 || std::exchange(open, axis))) {
      operation.fail(ErrorCode::invalid_argument,
                     "{} is not a possible shape; only one length may be -1", to_string(shape));
    }
    closed.push_back(is_negative ? 1 : length);
  }

  Extents resolved = operation.shape(closed);
  const Extent count = product_of(extents_of(x));
  const bool undetermined = open && product_of(resolved) == 0;
  if (open) resolved[*open] = open_length(operation, extents_of(x), resolved);
  operation.require_equal(count, undetermined ? -1 : product_of(resolved),
                          "{} elements do not make shape {}", count, to_string(shape));
  return operation.reshaped(x, resolved);
}

Tensor Tensor::reshape(const Shape& shape) const { return jitkeep::reshape(*this, shape); }

Tensor transpose(const Tensor& x) {
  Axes reversed;
  while (reversed.size() < x.rank()) reversed.push_back(-1 - std::ssize(reversed));
  return transpose(x, reversed);
}

Tensor transpose(const Tensor& x, const Axes& axes) {
  const Operation operation("transpose", {x});
  operation.axis_set(axes, x.rank());
  if (axes.size() != x.rank()) {
    operation.fail(ErrorCode::invalid_argument, "axes {} leave an axis out", to_string(axes));
  }
  std::vector<std::int64_t> order;
  Extents shape;
  for (const std::int64_t given : axes) {
    const std::size_t axis = operation.axis(given, x.rank());
    order.push_back(static_cast<std::int64_t>(axis));
    shape.push_back(extents_of(x)[axis]);
  }
  if (std::ranges::is_sorted(order)) return x;
  return operation.view(Op::transpose, x, shape, std::move(order));
}

Tensor pull_transpose(const Pullback& p) {
  Axes inverse = p.node.attributes;
  for (std::int64_t axis = 0; axis < std::ssize(inverse); ++axis)
    inverse[p.node.attributes[axis]] = axis;
  return transpose(p.g, inverse);
}

Tensor broadcast_to(const Operand& x, const Shape& shape) {
  const Operation operation("broadcast_to", {x});
  const Extents wanted = operation.shape(shape);
  operation.require_same(operation.broadcast(extents_of(x), wanted), wanted,
                         "it does not broadcast to {}", wanted);
  return operation.coerce(x, {x.dtype(), wanted});
}

Tensor pull_broadcast(const Pullback& p) {
  const std::size_t added = p.g.rank() - p.x.rank();
  Axes repeated;
  for (std::size_t axis = 0; axis < p.g.rank(); ++axis) {
    if (axis < added || extents_of(p.x)[axis - added] == 1)
      repeated.push_back(static_cast<std::int64_t>(axis));
  }
  const Tensor total = sum(p.g, repeated, /*keepdims=*/true);
  const Extents& shape = extents_of(total);
  return p.operation.reshaped(total,
                              {shape.begin() + static_cast<std::ptrdiff_t>(added), shape.end()});
}

Tensor slice(const Tensor& x, std::span<const Slice> slices) {
  const Operation operation("slice", {x});
  if (slices.size() > x.rank()) {
    operation.fail(ErrorCode::invalid_argument, "{} slices are more than it has axes",
                   slices.size());
  }
  const Slicing whole(extents_of(x));
  Slicing slicing = whole;
  for (std::size_t axis = 0; axis < slices.size(); ++axis) {
    if (slices[axis].step == 0)
      operation.fail(ErrorCode::invalid_argument, "axis {} has step 0", axis);
    narrow(slicing, axis, slices[axis]);
  }
  if (slicing.shape == whole.shape && slicing.axes_and_steps == whole.axes_and_steps) return x;
  return slicing.of(operation, x);
}

Tensor pull_slice(const Pullback& p) {
  return Slicing(p.node, extents_of(p.y))
      .pad(p.operation, p.g, extents_of(p.x), element_bytes(p.g.dtype(), 0));
}

Tensor pull_pad(const Pullback& p) { return Slicing(p.node, extents_of(p.x)).of(p.operation, p.g); }

Tensor concatenate(std::span<const Tensor> parts, std::int64_t axis) {
  const Operation operation("concatenate", {parts.begin(), parts.end()});
  if (parts.empty()) operation.fail(ErrorCode::invalid_argument, "it needs at least one tensor");
  const Extents& first = extents_of(parts.front());
  const std::size_t along = operation.axis(axis, first.size());

  NodeType type{parts.front().dtype(), first};
  type.shape[along] = 0;
  for (const Tensor& part : parts) {
    Extents across = extents_of(part);
    if (along < across.size()) type.shape[along] += std::exchange(across[along], first[along]);
    operation.require_same(across, first, "shapes {} and {} may differ only on axis {}", first,
                           extents_of(part), along);
    type.dtype = promote(type.dtype, part.dtype());
  }

  TensorList operands;
  for (const Tensor& part : parts) {
    if (extents_of(part)[along] != 0) operands.push_back(operation.converted(part, type.dtype));
  }
  // Where each starts, so that its gradient need not add up those before it.
  Extents starts{0};
  for (const Tensor& part : operands) starts.push_back(starts.back() + extents_of(part)[along]);
  return operation.add({.op = Op::concatenate,
                        .type = type,
                        .attributes = {static_cast<std::int64_t>(along)},
                        .extents = std::move(starts)},
                       operands);
}

Tensor pull_concatenate(const Pullback& p) {
  const std::int64_t axis = p.node.attributes[0];
  return Slicing(extents_of(p.g))
      .narrow(axis, p.node.extents[p.position], extents_of(p.x)[axis])
      .of(p.operation, p.g);
}

Tensor stack(std::span<const Tensor> parts, std::int64_t axis) {
  const Operation operation("stack", {parts.begin(), parts.end()});
  if (parts.empty()) operation.fail(ErrorCode::invalid_argument, "it needs at least one tensor");
  const Extents& first = extents_of(parts.front());
  const auto along = static_cast<std::int64_t>(operation.axis(axis, first.size() + 1));
  TensorList layers;
  for (const Tensor& part : parts) {
    Extents shape = extents_of(part);
    operation.require_same(shape, first, "shapes {} and {} differ", first, shape);
    shape.insert(shape.begin() + along, 1);
    layers.push_back(operation.reshaped(part, shape));
  }
  return concatenate(layers, along);
}

}  // namespace jitkeep
