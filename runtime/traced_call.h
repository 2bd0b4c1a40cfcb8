#pragma once

#include <optional>
#include <string>
#include <vector>

#include <jitkeep/detail/function.h>

#include "jit/graph/graph.h"

namespace jitkeep {

struct TracedCall {
  Graph graph;  ///< Canonical.
  Bytes encoded_graph;
  std::vector<Array> captures;
  std::optional<int> device;  ///< The GPU that any of its arrays is on.
};

/// Runs the user's function on tensors. Whatever it throws passes through.
TracedCall trace_call(const std::string& function, const detail::Call& call);

}  // namespace jitkeep
