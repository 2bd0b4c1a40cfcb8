// Reverse-mode differentiation. The trace is the tape: a backward pass walks the nodes that a
// function has just added, and adds those of its gradient after them.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "jit/trace/operation.h"

namespace jitkeep {

/// Nothing stands for zeros.
using Gradient = std::optional<Tensor>;

/// One pass, in the innermost scope. Make the variables, trace a function of them, seed its
/// results, and run.
class BackwardPass {
 public:
  explicit BackwardPass(const Operation& operation)
      : operation_(operation), trace_(operation.trace()), first_(trace_.next_id()) {}

  /// The same values, under a name that nothing else uses. Its gradient is added to `so_far`.
  Tensor variable(const Tensor& x, const Gradient& so_far = std::nullopt);

  void seed(const Tensor& result, const Tensor& gradient);
  void run();

  Tensor gradient_of(const Tensor& variable);

 private:
  struct State {
    bool varies = false;
    Gradient gradient;
  };

  State& state(NodeId id);
  bool varies(NodeId id) { return id >= first_ && state(id).varies; }
  void mark_what_varies(NodeId end);
  void accumulate(NodeId id, const Tensor& gradient);
  void pull_node(NodeId id);
  void pull_regions(NodeId id);

  const Operation& operation_;
  Trace& trace_;
  NodeId first_;
  std::deque<State> states_;                                          ///< From `first_` on.
  std::map<NodeId, std::map<std::size_t, Tensor>> result_gradients_;  ///< Of loops and branches.
};

/// What the gradient of a loop or branch works from.
struct RegionPullback {
  const Operation& operation;
  NodeId id;
  TensorList operands;
  std::vector<std::size_t> wanted;      ///< The positions of the operands that vary.
  std::map<std::size_t, Tensor> seeds;  ///< The gradients of its results, by position.
};

// Each gives the gradients of operands, by position. A wanted one that is missing has zeros.
std::map<std::size_t, Tensor> pull_scan(const RegionPullback& p);
std::map<std::size_t, Tensor> pull_cond(const RegionPullback& p);

}  // namespace jitkeep
