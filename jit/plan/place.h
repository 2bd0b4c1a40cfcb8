#pragma once

#include <optional>

#include "jit/plan/plan.h"

namespace jitkeep {

/// Where a node's elements lie.
struct Place {
  Address address;
  Strides strides;
};

/// The place of a view, given its operand's. Nothing for a reshape that strides cannot express.
std::optional<Place> place_of_view(const Node& view, const Shape& operand_shape,
                                   const Place& operand);

}  // namespace jitkeep
