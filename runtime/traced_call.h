#pragma once

#include <string>
#include <vector>

#include <jitkeep/detail/function.h>

#include "jit/graph/graph.h"

namespace jitkeep {

struct TracedCall {
  Graph graph;  ///< Canonical.
  std::vector<Array> captures;
};

/// Runs the user's function on tensors. Whatever it throws passes through.
TracedCall trace_call(const std::string& function, const detail::Call& call);

}  // namespace jitkeep
