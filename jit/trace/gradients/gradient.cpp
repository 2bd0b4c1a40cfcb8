#include "jit/trace/gradients/gradient.h"

#include <algorithm>
#include <utility>

#include <jitkeep/grad.h>
#include <jitkeep/ops.h>

#include "jit/trace/gradients/pullback.h"

namespace jitkeep {

Gradient& BackwardPass::gradient_at(NodeId id) {
  if (id - first_ >= gradients_.size()) gradients_.resize(id - first_ + 1);
  return gradients_[id - first_];
}

Tensor BackwardPass::variable(const Tensor& x, const Gradient& so_far) {
  Tensor named = operation_.add(Op::variable, type_of(x), {x});
  variables_.push_back(trace_.use(named));
  gradient_at(variables_.back()) = so_far;
  return named;
}

void BackwardPass::seed(const Tensor& result, const Tensor& gradient) {
  const NodeId id = trace_.use(result);
  if (id < first_) return;
  seeded_.push_back(id);
  accumulate(id, gradient);
}

Tensor BackwardPass::gradient_of(const Tensor& variable) {
  const Gradient& gradient = gradient_at(trace_.use(variable));
  return gradient ? *gradient : operation_.coerce(0, gradient_type(type_of(variable)));
}

void BackwardPass::run() {
  const Activity activity(trace_, first_, variables_, seeded_);
  for (NodeId id = trace_.next_id(); id-- > first_;) {
    if (result_gradients_.contains(id)) {
      pull_regions(id, activity);
    } else if (gradient_at(id) && activity.has_node(id) &&
               !std::ranges::binary_search(variables_, id)) {
      pull_node(id, activity);
    }
  }
}

void BackwardPass::accumulate(NodeId id, const Tensor& gradient) {
  const NodeType type = gradient_type(trace_.node_at(id).type);
  const Tensor term = operation_.coerce(gradient, type);
  Gradient& total = gradient_at(id);
  if (!total) {
    total = term;
    return;
  }
  // What is scattered over zeros goes straight into the total, so that a loop which reads a few
  // elements in each round does not add whole arrays.
  const Node& node = trace_.node_at(trace_.use(term));
  if (node.op == Op::scatter_add) {
    const Node& base = trace_.node_at(node.operands[0]);
    if (base.op == Op::splat && base.data == element_bytes(type.dtype, 0)) {
      total = operation_.add(
          Op::scatter_add, type,
          {*total, trace_.tensor_at(node.operands[1]), trace_.tensor_at(node.operands[2])});
      return;
    }
  }
  *total += term;
}

void BackwardPass::pull_node(NodeId id, const Activity& activity) {
  const Node& node = trace_.node_at(id);
  const Tensor gradient = *std::exchange(gradient_at(id), std::nullopt);
  if (node.op == Op::result) {
    result_gradients_[node.operands[0]].emplace(node.attributes[0], gradient);
    return;
  }
  for (std::size_t position = 0; position < node.operands.size(); ++position) {
    const NodeId operand = node.operands[position];
    if (!activity.has_node(operand)) continue;
    accumulate(operand, info(node.op).gradient({.operation = operation_,
                                                .node = node,
                                                .position = position,
                                                .x = trace_.tensor_at(operand),
                                                .y = trace_.tensor_at(id),
                                                .g = gradient}));
  }
}

void BackwardPass::pull_regions(NodeId id, const Activity& activity) {
  const Node& node = trace_.node_at(id);
  if (node.op == Op::while_loop) {
    operation_.fail(
        ErrorCode::no_gradient,
        "a while_loop has no gradient, nor has a fori_loop with a tensor for a bound, as "
        "its rounds cannot be stored. Use scan or a fixed bound, with cond to skip "
        "rounds; or put stop_gradient on what goes into the loop or comes out");
  }
  RegionPullback pullback{.operation = operation_,
                          .id = id,
                          .operands = {},
                          .wanted = {},
                          .seeds = std::move(result_gradients_[id])};
  for (const NodeId operand : node.operands) {
    const std::size_t position = pullback.operands.size();
    if (activity.has_input(id, position)) pullback.wanted.push_back(position);
    pullback.operands.push_back(trace_.tensor_at(operand));
  }
  for (const auto& [position, gradient] :
       node.op == Op::scan ? pull_scan(pullback) : pull_cond(pullback)) {
    if (activity.has_node(node.operands[position])) accumulate(node.operands[position], gradient);
  }
}

std::pair<detail::Tensors, detail::Tensors> detail::trace_gradient(const Transform& function,
                                                                   Tensors point) {
  const TensorList given = point.leaves;
  const Operation operation("grad", {given.begin(), given.end()});
  BackwardPass pass(operation);
  for (Tensor& x : point.leaves) {
    if (!is_floating(x.dtype())) {
      operation.fail(ErrorCode::no_gradient, "there is no gradient by {}; use astype", type_of(x));
    }
    x = pass.variable(x);
  }

  Tensors value = function(point);
  if (value.leaves.empty()) operation.fail(ErrorCode::no_gradient, "the function gives nothing");
  const NodeType& type = type_of(value.leaves[0]);
  if (!is_floating(type.dtype) || !type.shape.empty()) {
    operation.fail(ErrorCode::no_gradient,
                   "the function gives {}, but only a floating-point tensor of rank 0 has a "
                   "gradient; reduce it with sum or mean",
                   type);
  }
  pass.seed(value.leaves[0], operation.coerce(1, type));
  pass.run();
  for (Tensor& x : point.leaves) x = operation.converted(pass.gradient_of(x), x.dtype());
  return {std::move(value), std::move(point)};
}

Tensor stop_gradient(const Tensor& x) {
  const Operation operation("stop_gradient", {x});
  return operation.add(Op::stop_gradient, type_of(x), {x});
}

}  // namespace jitkeep
