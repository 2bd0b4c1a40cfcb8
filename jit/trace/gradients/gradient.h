// Reverse-mode differentiation. The trace is the tape: a backward pass walks the nodes that a
// function has just added, and adds those of its gradient after them.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "jit/trace/gradients/activity.h"
#include "jit/trace/operation.h"
#include "jit/trace/promotion.h"

namespace jitkeep {

/// Nothing stands for zeros.
using Gradient = std::optional<Tensor>;

/// That of a half is kept in f32 until the end, or a long sum of small terms would stall.
inline NodeType gradient_type(const NodeType& type) {
  return {working_real(type.dtype), type.shape};
}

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
  Gradient& gradient_at(NodeId id);
  void accumulate(NodeId id, const Tensor& gradient);
  void pull_node(NodeId id, const Activity& activity);
  void pull_regions(NodeId id, const Activity& activity);

  const Operation& operation_;
  Trace& trace_;
  NodeId first_;
  std::vector<NodeId> variables_;  ///< In order.
  std::vector<NodeId> seeded_;
  std::deque<Gradient> gradients_;                                    ///< From `first_` on.
  std::map<NodeId, std::map<std::size_t, Tensor>> result_gradients_;  ///< Of loops and branches.
};

/// What the gradient of a loop or branch works from.
struct RegionPullback {
  const Operation& operation;
  NodeId id;
  TensorList operands;
  std::vector<std::size_t> wanted;      ///< The positions of its active inputs.
  std::map<std::size_t, Tensor> seeds;  ///< The gradients of its results, by position.
};

// Each gives the gradients of the wanted inputs, by position.
std::map<std::size_t, Tensor> pull_scan(const RegionPullback& p);
std::map<std::size_t, Tensor> pull_cond(const RegionPullback& p);

}  // namespace jitkeep
