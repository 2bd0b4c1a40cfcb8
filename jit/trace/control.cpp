#include "jit/trace/control.h"

#include <fmt/ranges.h>

#include <optional>
#include <utility>

#include <jitkeep/detail/transforms.h>
#include <jitkeep/ops.h>

#include "jit/trace/promotion.h"

namespace jitkeep {
namespace {

using detail::Tensors;

/// A tree of the form of `like`, from the list's tensors at `first` and after.
Tensors formed(const Tensors& like, const TensorList& list, std::size_t first = 0) {
  const auto leaves = std::span(list).subspan(first, like.leaves.size());
  return {{leaves.begin(), leaves.end()}, like.sizes};
}

/// A loop or branch under construction.
class ControlBuilder {
 public:
  ControlBuilder(const Operation& operation, Op op, const Roles& roles, const TensorList& operands,
                 Extents trips = {})
      : operation_(operation),
        node_{.op = op, .attributes = roles.attributes(), .extents = std::move(trips)} {
    for (const Tensor& operand : operands) {
      NodeType type = type_of(operand);
      if (parameters_.size() >= roles.leading) type.shape.erase(type.shape.begin());
      parameters_.push_back(std::move(type));
      node_.operands.push_back(operation.trace().use(operand));
    }
  }

  void add_region(const RegionBody& body) {
    node_.regions.push_back(
        operation_.trace().record(node_.operands, parameters_, product_of(node_.extents), body));
  }

  TensorList finish() && {
    const std::size_t count = node_.regions[0].results.size();
    const NodeId id = operation_.trace().use(operation_.trace().add(std::move(node_)));
    TensorList results;
    while (results.size() < count) results.push_back(add_result(operation_, id, results.size()));
    return results;
  }

 private:
  const Operation& operation_;
  Node node_;
  std::vector<NodeType> parameters_;
};

/// What a tree of tensors looks like, for comparing with one that is made after it is gone.
class Form {
 public:
  /// `between` tells two of them apart: "carry 0 is f32[3] <between> f64[3]".
  Form(const Tensors& tree, std::string_view member, std::string_view between)
      : sizes_(tree.sizes), member_(member), between_(between) {
    for (const Tensor& leaf : tree.leaves) types_.push_back(type_of(leaf));
  }

  TensorList check(const Operation& operation, Tensors tree) const {
    if (tree.sizes != sizes_) {
      operation.fail(ErrorCode::shape_mismatch, "the vectors have sizes [{}] {} [{}]",
                     fmt::join(sizes_, ", "), between_, fmt::join(tree.sizes, ", "));
    }
    for (std::size_t i = 0; i < types_.size(); ++i) {
      const NodeType& type = type_of(tree.leaves[i]);
      if (type.dtype != types_[i].dtype) {
        operation.fail(ErrorCode::wrong_dtype, "{} {} is {} {} {}; use astype", member_, i,
                       types_[i], between_, type);
      }
      operation.require_same(types_[i].shape, type.shape, "{} {} is {} {} {}", member_, i,
                             types_[i], between_, type);
    }
    return std::move(tree.leaves);
  }

 private:
  std::vector<std::size_t> sizes_;
  std::vector<NodeType> types_;
  std::string_view member_;
  std::string_view between_;
};

Form form_of_carry(const Tensors& init) { return {init, "carry", "at first, but the body gives"}; }

Tensor truth_of(const Operation& operation, const Operand& predicate) {
  if (const Extents shape = extents_of(predicate); !shape.empty()) {
    operation.fail(ErrorCode::shape_mismatch,
                   "the condition has shape {}, but must have rank 0; to choose for each element, "
                   "use where",
                   shape);
  }
  return operation.coerce(predicate, {DType::boolean});
}

/// The condition is traced twice: for the first round, and at the end of each for the next.
TensorList add_while(const Operation& operation, const TensorList& init,
                     const std::function<Tensor(const TensorList&)>& condition,
                     const RegionBody& body) {
  const auto with_condition = [&](const TensorList& carry) {
    return joined<Tensor>({truth_of(operation, condition(carry))}, carry);
  };
  ControlBuilder loop(operation, Op::while_loop, Roles(1 + init.size()), with_condition(init));
  loop.add_region(
      [&](const TensorList& all) { return with_condition(body({all.begin() + 1, all.end()})); });
  const TensorList results = std::move(loop).finish();
  return {results.begin() + 1, results.end()};
}

/// Nothing for a tensor.
std::optional<Extent> bound_of(const Operation& operation, const Operand& bound) {
  if (!is_integer(bound.dtype()) || !extents_of(bound).empty()) {
    operation.fail(ErrorCode::wrong_dtype, "its bounds must be integers of rank 0");
  }
  if (const auto* const number = std::get_if<std::int64_t>(&bound.value())) return *number;
  if (const auto* const length = std::get_if<Length>(&bound.value()))
    return Trace::extent_of(*length);
  return std::nullopt;
}

}  // namespace

TensorList add_scan(const Operation& operation, const Roles& roles, const Extent& trips,
                    const TensorList& operands, const RegionBody& body) {
  ControlBuilder loop(operation, Op::scan, roles, operands, {trips});
  loop.add_region(body);
  return std::move(loop).finish();
}

TensorList add_cond(const Operation& operation, const Tensor& predicate,
                    const std::function<TensorList(bool taken)>& branch) {
  ControlBuilder choice(operation, Op::cond, Roles(1), {predicate});
  for (const bool taken : {true, false}) {
    choice.add_region([&](const TensorList& /*predicate*/) { return branch(taken); });
  }
  return std::move(choice).finish();
}

Tensor add_result(const Operation& operation, NodeId control, std::size_t index) {
  const Node& node = operation.trace().node_at(control);
  const bool is_carry = index < carries_of(node);
  NodeType type = is_carry ? operation.trace().node_at(node.operands[index]).type
                           : node.regions[0].nodes[node.regions[0].results[index]].type;
  if (node.op == Op::scan && !is_carry) type.shape.insert(type.shape.begin(), node.extents[0]);
  return operation.add(Op::result, std::move(type), {operation.trace().tensor_at(control)},
                       {static_cast<std::int64_t>(index)});
}

TensorList replay(Trace& trace, const Region& region, const TensorList& parameters) {
  std::vector<NodeId> ids;
  ids.reserve(region.nodes.size());
  for (Node node : region.nodes) {
    for (NodeId& operand : node.operands) operand = ids[operand];
    if (node.op == Op::parameter) {
      ids.push_back(trace.use(parameters[node.attributes[0]]));
    } else {
      ids.push_back(trace.use(trace.add_copy(std::move(node))));
    }
  }
  TensorList results;
  for (const NodeId result : region.results) results.push_back(trace.tensor_at(ids[result]));
  return results;
}

Tensor detail::as_tensor(const Operand& operand) {
  const Operation operation("return", {operand});
  return operation.coerce(operand, {operand.dtype(), extents_of(operand)});
}

Tensors detail::trace_fori_loop(const Operand& lo, const Operand& hi, const Tensors& init,
                                const IndexedBody& body) {
  const Operation operation("fori_loop", {lo, hi});
  const Form form = form_of_carry(init);
  // The index comes after the carries.
  const auto step = [&](const TensorList& all) {
    return form.check(operation, body(Trace::with_weakness(all.back(), true), formed(init, all)));
  };
  const std::optional<Extent> first = bound_of(operation, lo);
  if (const std::optional<Extent> end = bound_of(operation, hi); first && end) {
    const Extent trips = (*end - *first).at_least_zero();
    const TensorList operands = joined(init.leaves, {operation.counting({trips}, *first)});
    return formed(init, add_scan(operation, Roles(init.leaves.size(), 1), trips, operands, step));
  }
  return formed(init,
                add_while(
                    operation, joined(init.leaves, {operation.coerce(lo, {DType::i64})}),
                    [&](const TensorList& all) { return all.back() < hi; },
                    [&](const TensorList& all) { return joined(step(all), {all.back() + 1}); }));
}

Tensors detail::trace_while_loop(const Transform& condition, const Transform& body,
                                 const Tensors& init) {
  const Operation operation("while_loop", {});
  const Form form = form_of_carry(init);
  return formed(init, add_while(
                          operation, init.leaves,
                          [&](const TensorList& carry) {
                            return condition(formed(init, carry)).leaves.front();
                          },
                          [&](const TensorList& carry) {
                            return form.check(operation, body(formed(init, carry)));
                          }));
}

std::pair<Tensors, Tensors> detail::trace_scan(const ScanBody& body, const Tensors& init,
                                               const Tensors& xs, bool reverse) {
  const Operation operation("scan", {xs.leaves.begin(), xs.leaves.end()});
  if (xs.leaves.empty()) {
    operation.fail(ErrorCode::invalid_argument, "it needs something to scan, such as iota(n)");
  }
  for (const Tensor& x : xs.leaves) {
    if (x.rank() == 0) operation.fail(ErrorCode::shape_mismatch, "what is scanned needs an axis");
    const Extent& trips = extents_of(xs.leaves[0])[0];
    operation.require_equal(trips, extents_of(x)[0], "the first axes have lengths {} and {}", trips,
                            extents_of(x)[0]);
  }

  const std::size_t carries = init.leaves.size();
  const Form form = form_of_carry(init);
  Tensors y;
  const TensorList results =
      add_scan(operation, Roles(carries, xs.leaves.size(), reverse), extents_of(xs.leaves[0])[0],
               joined(init.leaves, xs.leaves), [&](const TensorList& all) {
                 Tensors next;
                 std::tie(next, y) = body(formed(init, all), formed(xs, all, carries));
                 return joined(form.check(operation, std::move(next)), y.leaves);
               });
  return {formed(init, results), formed(y, results, carries)};
}

Tensors detail::trace_cond(const Operand& predicate, const Branch& if_true,
                           const Branch& if_false) {
  const Operation operation("cond", {predicate});
  Tensors first;
  std::optional<Form> form;
  const TensorList results = add_cond(operation, truth_of(operation, predicate), [&](bool taken) {
    if (!taken) return form->check(operation, if_false());
    first = if_true();
    form.emplace(first, "result", "in the first branch, but the second gives");
    return first.leaves;
  });
  return formed(first, results);
}

}  // namespace jitkeep
