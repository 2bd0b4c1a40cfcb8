#pragma once

#include <vector>

#include "jit/graph/graph.h"

namespace jitkeep {

/// Says for each node whether it is computed inside its users' stage, and so never stored.
std::vector<bool> choose_fused_nodes(const Region& region);

}  // namespace jitkeep
