// Loops and branches over plain lists of tensors. These trust their arguments; control.cpp checks
// what users write.
#pragma once

#include <functional>

#include "jit/trace/operation.h"

namespace jitkeep {

using RegionBody = std::function<TensorList(TensorList)>;

/// The operands are the carries, then what is scanned. The body takes the carries and slices, and
/// gives the carries and what is to be stacked.
TensorList add_scan(const Operation& operation, const Roles& roles, const Extent& trips,
                    const TensorList& operands, const RegionBody& body);

/// The predicate is a bool of rank 0.
TensorList add_cond(const Operation& operation, const Tensor& predicate,
                    const std::function<TensorList(bool taken)>& branch);

/// Adds the node that gives one result of a loop or branch in the innermost scope.
Tensor add_result(const Operation& operation, NodeId control, std::size_t index);

/// Adds a region's nodes to the innermost scope, with these for its parameters.
TensorList replay(Trace& trace, const Region& region, const TensorList& parameters);

}  // namespace jitkeep
