#include "jit/plan/place.h"

namespace jitkeep {
namespace {

std::optional<Strides> reshaped(const Shape& from, const Strides& strides, const Shape& to) {
  // Runs of elements at an even distance, innermost last. A new axis must lie within one run.
  struct Run {
    std::int64_t length;
    std::int64_t stride;
  };
  std::vector<Run> runs;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    if (!runs.empty() && runs.back().stride == strides[axis] * from[axis]) {
      runs.back() = {.length = runs.back().length * from[axis], .stride = strides[axis]};
    } else {
      runs.push_back({.length = from[axis], .stride = strides[axis]});
    }
  }

  Strides result = to;
  for (std::size_t axis = to.size(); axis-- > 0;) {
    result[axis] = 0;
    if (to[axis] == 1) continue;
    Run& run = runs.back();
    if (run.length % to[axis] != 0) return std::nullopt;
    result[axis] = run.stride;
    run = {.length = run.length / to[axis], .stride = run.stride * to[axis]};
    if (run.length == 1) runs.pop_back();
  }
  return result;
}

}  // namespace

std::optional<Place> place_of_view(const Node& view, const Shape& operand_shape,
                                   const Place& operand) {
  const Shape& shape = view.type.shape;
  if (view.op == Op::reshape) {
    const std::optional<Strides> strides = reshaped(operand_shape, operand.strides, shape);
    return strides ? std::optional(Place{operand.address, *strides}) : std::nullopt;
  }

  Place place{.address = operand.address, .strides = {}};
  const std::size_t added = shape.size() - operand_shape.size();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (view.op == Op::transpose) {
      place.strides.push_back(operand.strides[view.attributes[axis]]);
    } else if (view.op == Op::slice) {
      place.address.offset += view.attributes[2 * axis] * operand.strides[axis];
      place.strides.push_back(view.attributes[2 * axis + 1] * operand.strides[axis]);
    } else {
      const bool repeated = axis < added || operand_shape[axis - added] == 1;
      place.strides.push_back(repeated ? 0 : operand.strides[axis - added]);
    }
  }
  return place;
}

}  // namespace jitkeep
