#pragma once

#include <optional>

#include "jit/plan/plan.h"

namespace jitkeep {

/// Where a node's elements lie.
struct Place {
  Address address;
  Extents strides;

  /// One slice along the first axis.
  Place at(const Extent& index) const;

  friend bool operator==(const Place&, const Place&) = default;
};

/// The part of `whole` that a slice, windows or pad names.
Place place_of_part(const Node& node, const Place& whole);

/// The place of a view, given its operand's. Nothing for a reshape that strides cannot express.
std::optional<Place> place_of_view(const Node& view, const Extents& operand_shape,
                                   const Place& operand);

}  // namespace jitkeep
