#include "jit/plan/place.h"

namespace jitkeep {
namespace {

std::optional<Extents> reshaped(const Extents& from, const Extents& strides, const Extents& to) {
  if (strides == contiguous_strides(from)) return contiguous_strides(to);

  // Runs of elements at an even distance, innermost last. A new axis must lie within one run.
  struct Run {
    Extent length;
    Extent stride;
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

  Extents result(to.size());
  for (std::size_t axis = to.size(); axis-- > 0;) {
    if (to[axis] == 1) continue;
    const auto rest = runs.empty() ? std::nullopt : runs.back().length.divided_exactly(to[axis]);
    if (!rest) return std::nullopt;
    result[axis] = runs.back().stride;
    runs.back() = {.length = *rest, .stride = result[axis] * to[axis]};
    if (rest == 1) runs.pop_back();
  }
  return result;
}

}  // namespace

Place Place::at(const Extent& index) const {
  return {.address = {address.buffer, address.offset + index * strides[0]},
          .strides = {strides.begin() + 1, strides.end()}};
}

Place place_of_part(const Node& node, const Place& whole) {
  Place part{.address = whole.address, .strides = {}};
  for (std::size_t axis = 0; axis < whole.strides.size(); ++axis) {
    part.address.offset += node.extents[axis] * whole.strides[axis];
  }
  for (std::size_t pair = 0; pair < node.attributes.size(); pair += 2) {
    part.strides.push_back(whole.strides[node.attributes[pair]] * node.attributes[pair + 1]);
  }
  return part;
}

std::optional<Place> place_of_view(const Node& view, const Extents& operand_shape,
                                   const Place& operand) {
  const Extents& shape = view.type.shape;
  if (view.op == Op::slice || view.op == Op::windows) return place_of_part(view, operand);
  if (view.op == Op::reshape) {
    const std::optional<Extents> strides = reshaped(operand_shape, operand.strides, shape);
    return strides ? std::optional(Place{operand.address, *strides}) : std::nullopt;
  }

  Place place{.address = operand.address, .strides = {}};
  const std::size_t added = shape.size() - operand_shape.size();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (view.op == Op::transpose) {
      place.strides.push_back(operand.strides[view.attributes[axis]]);
    } else {
      const bool repeated = axis < added || operand_shape[axis - added] == 1;
      place.strides.push_back(repeated ? 0 : operand.strides[axis - added]);
    }
  }
  return place;
}

}  // namespace jitkeep
