#pragma once

#include <span>
#include <vector>

#include "jit/trace/trace.h"

namespace jitkeep {

/// What lies on a path from a variable to a seeded result, followed through loops and branches to
/// any depth. All else could only add zeros to a gradient, or the NaNs of zero times infinity.
class Activity {
 public:
  /// Of the nodes in the trace's innermost scope, from `first` on.
  Activity(Trace& trace, NodeId first, std::span<const NodeId> variables,
           std::span<const NodeId> seeded);

  bool has_node(NodeId id) const { return id >= first_ && active_[vertices_[id - first_]]; }

  /// What a loop or branch sees at that position. A carry may be active though its start is not.
  bool has_input(NodeId control, std::size_t position) const {
    return active_[vertices_[control - first_] + position];
  }

 private:
  NodeId first_;
  std::vector<std::size_t> vertices_;
  std::vector<bool> active_;
};

}  // namespace jitkeep
