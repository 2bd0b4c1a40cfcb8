#pragma once

#include <utility>

#include "runtime/traced/capture_pool.h"
#include "runtime/traced/graph_recipe.h"
#include "runtime/traced/traced_call.h"

namespace jitkeep {

/// A call's trace, and the recipe for its kernel.
struct TracedRequest {
  /// The name must outlive it.
  TracedRequest(Backends& backends, const std::string& function, const detail::Call& call,
                TracedCall trace)
      : traced(std::move(trace)), recipe(backends, function, call, traced) {}

  TracedCall traced;
  GraphRecipe recipe;
  bool is_recalled = false;  ///< From the history.
  Captures captures;         ///< The trace's, once they are kept.
};

}  // namespace jitkeep
