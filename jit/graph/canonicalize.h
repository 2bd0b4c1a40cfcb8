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

/// The canonical order, which stored keys fix, depends on the lengths. This one does not. Captures
/// keep their numbers.
void order_by_structure(Graph& graph);

/// In the order of their nodes. Returns the old position of each.
std::vector<std::size_t> renumber_captures(Graph& graph);

}  // namespace jitkeep
