#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <jitkeep/detail/function.h>

#include "jit/graph/graph.h"
#include "runtime/traced/run/dynamic_form.h"

namespace jitkeep {

struct TracedCall {
  Graph graph;  ///< Canonical.
  Bytes encoded_graph;
  std::vector<Array> captures;
  std::optional<int> device;                   ///< The GPU that any of its arrays is on.
  std::vector<std::size_t> result_sizes;       ///< Of the vectors among its results.
  std::shared_ptr<const DynamicForm> dynamic;  ///< If it has a dynamic axis.
  detail::SignatureData data;
};

/// Runs the user's function on tensors. Whatever it throws passes through. The call's own dynamic
/// lengths are checked too.
TracedCall trace_call(const std::string& function, const detail::Call& call);

}  // namespace jitkeep
