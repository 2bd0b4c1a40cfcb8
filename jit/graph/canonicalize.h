#pragma once

#include <cstddef>
#include <vector>

#include "jit/graph/graph.h"

namespace jitkeep {

/// Rewrites the graph into a form that does not depend on how it was written: on the order of
/// statements, dead code, repeated subexpressions or the sides of a commutative operation. Nothing
/// that could change a rounding is touched. One tie is left as it was written: that between
/// operands which differ only in which capture they read.
///
/// Captures are renumbered. Returns the old position of each one that is left.
std::vector<std::size_t> canonicalize(Graph& graph);

}  // namespace jitkeep
