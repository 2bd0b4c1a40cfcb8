#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "jit/trace/operation.h"

namespace jitkeep {

/// Which elements a slice looks at, or a pad writes to. At first, all of that shape.
struct Slicing {
  explicit Slicing(const Extents& whole) : shape(whole), starts(whole.size()) {
    for (std::int64_t axis = 0; axis < std::ssize(whole); ++axis) {
      axes_and_steps.insert(axes_and_steps.end(), {axis, 1});
    }
  }

  /// That of a node, whose lesser side has this shape.
  Slicing(const Node& node, Extents part)
      : shape(std::move(part)), starts(node.extents), axes_and_steps(node.attributes) {}

  Slicing& narrow(std::size_t axis, Extent start, Extent length, std::int64_t step = 1) {
    starts[axis] = std::move(start);
    shape[axis] = std::move(length);
    axes_and_steps[2 * axis + 1] = step;
    return *this;
  }

  Tensor of(const Operation& operation, const Tensor& x, Op op = Op::slice) const {
    return operation.view(op, x, shape, axes_and_steps, starts);
  }

  /// The tensor of shape `whole` of which `part` is this slice. No two of those elements may be
  /// one.
  Tensor pad(const Operation& operation, const Tensor& part, const Extents& whole,
             Bytes rest) const {
    return operation.add({.op = Op::pad,
                          .type = {part.dtype(), whole},
                          .attributes = axes_and_steps,
                          .extents = starts,
                          .data = std::move(rest)},
                         {&part, 1});
  }

  Extents shape;
  Extents starts;
  std::vector<std::int64_t> axes_and_steps;
};

}  // namespace jitkeep
