#include <algorithm>

#include <jitkeep/ops.h>

#include "jit/trace/operation.h"
#include "jit/trace/promotion.h"

namespace jitkeep {
namespace {

constexpr Slice kWholeAxis;

struct Range {
  std::int64_t start;
  std::int64_t step;
  std::int64_t length;
};

/// Python's rules: negative bounds count from the end, and bounds beyond an end are clamped.
Range resolve(const Slice& slice, std::int64_t extent) {
  const std::int64_t step = std::clamp(slice.step, -kMaxElements, kMaxElements);
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = lowest + extent;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, lowest, highest) : otherwise;
  };
  const std::int64_t start = bound(slice.start, step > 0 ? lowest : highest);
  const std::int64_t stop = bound(slice.stop, step > 0 ? highest : lowest);
  const std::int64_t distance = step > 0 ? stop - start : start - stop;
  const std::int64_t length = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
  return {.start = start, .step = length > 1 ? step : 1, .length = length};
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  const Operation operation("reshape", {x});
  Shape resolved = shape;
  const std::size_t open = std::ranges::find(shape, -1) - shape.begin();
  if (open < shape.size()) resolved[open] = 1;
  if (shape_problem(resolved)) {
    operation.fail(ErrorCode::invalid_argument,
                   "{} is not a possible shape; only one length may be -1", to_string(shape));
  }

  const std::int64_t count = element_count(x.shape());
  const std::int64_t given = element_count(resolved);
  if (open < shape.size() ? given == 0 || count % given != 0 : count != given) {
    operation.fail(ErrorCode::shape_mismatch, "{} elements do not make shape {}", count,
                   to_string(shape));
  }
  if (open < shape.size()) resolved[open] = count / given;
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
  Shape shape;
  for (const std::int64_t given : axes) {
    const std::size_t axis = operation.axis(given, x.rank());
    order.push_back(static_cast<std::int64_t>(axis));
    shape.push_back(x.shape()[axis]);
  }
  if (std::ranges::is_sorted(order)) return x;
  return operation.view(Op::transpose, x, shape, std::move(order));
}

Tensor broadcast_to(const Operand& x, const Shape& shape) {
  const Operation operation("broadcast_to", {x});
  if (const auto problem = shape_problem(shape)) {
    operation.fail(ErrorCode::invalid_argument, "{}", *problem);
  }
  if (x.tensor() != nullptr && operation.broadcast(x.tensor()->shape(), shape) != shape) {
    operation.fail(ErrorCode::shape_mismatch, "it does not broadcast to {}", to_string(shape));
  }
  return operation.coerce(x, {x.dtype(), shape});
}

Tensor slice(const Tensor& x, std::span<const Slice> slices) {
  const Operation operation("slice", {x});
  if (slices.size() > x.rank()) {
    operation.fail(ErrorCode::invalid_argument, "{} slices are more than it has axes",
                   slices.size());
  }
  Shape shape;
  std::vector<std::int64_t> starts_and_steps;
  bool whole = true;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    const Slice& wanted = axis < slices.size() ? slices[axis] : kWholeAxis;
    if (wanted.step == 0) operation.fail(ErrorCode::invalid_argument, "axis {} has step 0", axis);
    const Range range = resolve(wanted, x.shape()[axis]);
    shape.push_back(range.length);
    starts_and_steps.insert(starts_and_steps.end(), {range.start, range.step});
    whole = whole && range.length == x.shape()[axis] && range.step == 1;
  }
  return whole ? x : operation.view(Op::slice, x, shape, std::move(starts_and_steps));
}

Tensor concatenate(std::span<const Tensor> parts, std::int64_t axis) {
  const Operation operation("concatenate", {parts.begin(), parts.end()});
  if (parts.empty()) operation.fail(ErrorCode::invalid_argument, "it needs at least one tensor");
  const Tensor& first = parts.front();
  const std::size_t along = operation.axis(axis, first.rank());

  TensorType type{first.dtype(), first.shape()};
  type.shape[along] = 0;
  for (const Tensor& part : parts) {
    Shape across = part.shape();
    if (along < across.size()) across[along] = first.shape()[along];
    if (across != first.shape()) {
      operation.fail(ErrorCode::shape_mismatch, "shapes {} and {} may differ only on axis {}",
                     to_string(first.shape()), to_string(part.shape()), along);
    }
    type.dtype = promote(type.dtype, part.dtype());
    type.shape[along] = std::min(type.shape[along] + part.shape()[along], kMaxElements + 1);
  }

  Node node{.op = Op::concatenate, .type = type, .attributes = {static_cast<std::int64_t>(along)}};
  for (const Tensor& part : parts) {
    if (part.shape()[along] == 0) continue;
    node.operands.push_back(Trace::id_of(operation.coerce(part, {type.dtype, part.shape()})));
  }
  return operation.add(std::move(node));
}

}  // namespace jitkeep
