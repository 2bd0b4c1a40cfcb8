#pragma once

#include <optional>
#include <utility>

#include "runtime/traced/capture_keeper.h"
#include "runtime/traced/graph_recipe.h"
#include "runtime/traced/traced_call.h"

namespace jitkeep {

/// What tracing a call has taught: its graph, and how to get the kernel for that.
struct TracedRequest {
  /// The name must outlive it.
  TracedRequest(Engine& engine, const std::string& function, const detail::Call& call,
                TracedCall trace)
      : traced(std::move(trace)), recipe(engine, function, call, traced) {}

  TracedCall traced;
  GraphRecipe recipe;
  std::optional<Captures> recalled;  ///< Of a trace from the history.
};

}  // namespace jitkeep
