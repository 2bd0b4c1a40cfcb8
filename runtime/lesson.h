#pragma once

#include "runtime/graph_recipe.h"
#include "runtime/traced_call.h"

namespace jitkeep {

/// What tracing a call has taught: its graph, and how to get the kernel for that.
struct Lesson {
  /// The name must outlive it.
  Lesson(Engine& engine, const std::string& function, const detail::Call& call)
      : traced(trace_call(function, call)), recipe(engine, function, call, traced) {}

  TracedCall traced;
  GraphRecipe recipe;
};

}  // namespace jitkeep
