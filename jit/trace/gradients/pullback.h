#pragma once

#include "jit/trace/operation.h"

namespace jitkeep {

/// What a gradient rule works from: one node, `y = op(..., x, ...)`, and the gradient `g` of y.
/// The rule gives that of x, in any floating-point dtype, and in a shape that broadcasts to its
/// own.
struct Pullback {
  const Operation& operation;
  const Node& node;
  std::size_t position;  ///< Of x among the operands.
  Tensor x;
  Tensor y;
  Tensor g;

  Tensor operand(std::size_t at) const { return operation.trace().tensor_at(node.operands[at]); }
  Tensor other() const { return operand(1 - position); }  ///< Of two.
};

// Each rule that is too long for op_table.cpp stands beside its operation.
Tensor pull_transpose(const Pullback& p);
Tensor pull_broadcast(const Pullback& p);
Tensor pull_slice(const Pullback& p);
Tensor pull_concatenate(const Pullback& p);
Tensor pull_matmul(const Pullback& p);
Tensor pull_sum(const Pullback& p);
Tensor pull_extreme(const Pullback& p);
Tensor pull_windows(const Pullback& p);
Tensor pull_pad(const Pullback& p);
Tensor pull_gather(const Pullback& p);
Tensor pull_scatter(const Pullback& p);

}  // namespace jitkeep
