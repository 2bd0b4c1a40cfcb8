#include "jit/plan/plan.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <utility>

#include "jit/plan/fusion.h"
#include "jit/plan/place.h"
#include "jit/plan/tidy.h"

namespace jitkeep {
namespace {

std::vector<std::int64_t> listed(const Dims& dims) { return {dims.begin(), dims.end()}; }

std::vector<Loop> parallel_loops(const Shape& shape) {
  std::vector<Loop> loops;
  for (const std::int64_t extent : shape) loops.push_back({.extent = extent});
  return loops;
}

class Planner {
 public:
  explicit Planner(const Graph& graph)
      : graph_(graph),
        nodes_(graph.main.nodes),
        fused_(choose_fused_nodes(graph.main)),
        places_(nodes_.size()) {}

  Plan run() && {
    const std::vector<NodeId>& results = graph_.main.results;
    for (std::size_t index = 0; index < results.size(); ++index) {
      result_of_.try_emplace(results[index], index);
    }
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (!fused_[id]) places_[id] = place(id);
    }
    for (std::size_t index = 0; index < results.size(); ++index) {
      const NodeId id = results[index];
      const OpKind kind = info(nodes_[id].op).kind;
      const bool written =
          kind != OpKind::source && kind != OpKind::view && result_of_[id] == index;
      if (written || element_count(shape_of(id)) == 0) continue;
      store(id, whole(parameter(index), id));
    }
    lay_out_scratch(plan_);
    return std::move(plan_);
  }

 private:
  /// A stage under construction, with the step that gives each node's value in it.
  struct Draft {
    Stage stage;
    std::unordered_map<NodeId, std::uint32_t> steps;
  };

  const Shape& shape_of(NodeId id) const { return nodes_[id].type.shape; }

  static Buffer parameter(std::uint64_t index) {
    return {.kind = Buffer::Kind::parameter, .position = index};
  }

  Buffer scratch_for(NodeId id) const { return {.size = nodes_[id].type.bytes()}; }

  /// A new buffer that holds the node in row-major order.
  Place whole(Buffer buffer, NodeId id) {
    plan_.buffers.push_back(std::move(buffer));
    return {.address = {.buffer = static_cast<std::uint32_t>(plan_.buffers.size() - 1)},
            .strides = contiguous_strides(shape_of(id))};
  }

  /// Adds whatever stages it takes to have the node in memory.
  Place place(NodeId id) {
    const OpKind kind = info(nodes_[id].op).kind;
    if (kind == OpKind::source) return place_source(id);
    if (kind == OpKind::view) return place_view(id);

    const auto result = result_of_.find(id);
    const Place output =
        whole(result != result_of_.end() ? parameter(result->second) : scratch_for(id), id);
    if (kind == OpKind::elementwise) store(id, output);
    if (kind == OpKind::reduction) reduce(id, output);
    if (kind == OpKind::matmul) multiply_matrices(id, output);
    if (kind == OpKind::concatenate) concatenate(id, output);
    return output;
  }

  Place place_source(NodeId id) {
    const Node& node = nodes_[id];
    if (node.op == Op::constant)
      return whole({.kind = Buffer::Kind::constant, .data = node.data}, id);
    const std::uint64_t position = graph_.main.results.size() + node.attributes[0];
    if (node.op == Op::capture) return whole(parameter(position + graph_.argument_count), id);
    return {.address = whole(parameter(position), id).address,
            .strides = std::span(node.attributes).subspan(1)};
  }

  Place place_view(NodeId id) {
    const NodeId operand = nodes_[id].operands[0];
    if (const auto place = place_of_view(nodes_[id], shape_of(operand), in_memory(operand))) {
      return *place;
    }
    const Place copy = whole(scratch_for(operand), operand);
    store(operand, copy);
    return {.address = copy.address, .strides = contiguous_strides(shape_of(id))};
  }

  /// Fusion has stored every node that is asked for here, except splats.
  Place in_memory(NodeId id) {
    if (places_[id]) return *places_[id];
    return {.address = whole({.kind = Buffer::Kind::constant, .data = nodes_[id].data}, id).address,
            .strides = std::vector<std::int64_t>(shape_of(id).size(), 0)};
  }

  void store(NodeId id, const Place& output) {
    Draft draft;
    evaluate(id, draft);
    draft.stage.nest.loops = parallel_loops(shape_of(id));
    finish(std::move(draft.stage), output.address, listed(output.strides));
  }

  void reduce(NodeId id, const Place& output) {
    const Node& node = nodes_[id];
    Draft draft;
    evaluate(node.operands[0], draft);
    Nest& nest = draft.stage.nest;
    nest.loops = parallel_loops(shape_of(node.operands[0]));
    nest.fold = node.op;
    std::vector<std::int64_t> strides = listed(output.strides);
    for (const std::int64_t axis : node.attributes) {
      nest.loops[axis].reduces = true;
      strides.insert(strides.begin() + axis, 0);
    }
    finish(std::move(draft.stage), output.address, std::move(strides));
  }

  /// The loops are the batch axes, then row, column and inner index.
  void multiply_matrices(NodeId id, const Place& output) {
    const Node& node = nodes_[id];
    const DType dtype = node.type.dtype;
    const std::size_t rank = node.type.shape.size();
    const Place left = in_memory(node.operands[0]);
    const Place right = in_memory(node.operands[1]);

    std::vector<std::int64_t> left_strides = listed(left.strides);
    left_strides.insert(left_strides.end() - 1, 0);
    std::vector<std::int64_t> right_strides = listed(right.strides);
    right_strides.push_back(std::exchange(right_strides[rank - 2], 0));
    std::vector<std::int64_t> output_strides = listed(output.strides);
    output_strides.push_back(0);

    Stage stage;
    stage.nest.loops = parallel_loops(node.type.shape);
    stage.nest.loops.push_back({.extent = shape_of(node.operands[0])[rank - 1], .reduces = true});
    stage.nest.fold = Op::matmul;
    const std::uint32_t a = read(stage, left.address, {dtype, std::move(left_strides)});
    const std::uint32_t b = read(stage, right.address, {dtype, std::move(right_strides)});
    append(stage, {.op = Op::multiply, .dtype = dtype, .operands = {a, b}});
    finish(std::move(stage), output.address, std::move(output_strides));
  }

  void concatenate(NodeId id, Place output) {
    const std::int64_t axis = nodes_[id].attributes[0];
    for (const NodeId part : nodes_[id].operands) {
      store(part, output);
      output.address.offset += shape_of(part)[axis] * output.strides[axis];
    }
  }

  /// Adds the steps that give one element of the node. Fusion bounds the depth.
  std::uint32_t evaluate(NodeId id, Draft& draft) {
    if (const auto known = draft.steps.find(id); known != draft.steps.end()) return known->second;
    const Node& node = nodes_[id];
    if (const std::optional<Place>& place = places_[id]) {
      return draft.steps[id] =
                 read(draft.stage, place->address, {node.type.dtype, listed(place->strides)});
    }
    Step step{.op = node.op, .dtype = node.type.dtype, .value = node.data};
    for (const NodeId operand : node.operands) step.operands.push_back(evaluate(operand, draft));
    return draft.steps[id] = append(draft.stage, std::move(step));
  }

  static std::uint32_t read(Stage& stage, const Address& address, Walk walk) {
    const auto input = static_cast<std::uint32_t>(stage.nest.inputs.size());
    const DType dtype = walk.dtype;
    stage.nest.inputs.push_back(std::move(walk));
    stage.addresses.push_back(address);
    return append(stage, {.op = Op::argument, .dtype = dtype, .operands = {input}});
  }

  static std::uint32_t append(Stage& stage, Step step) {
    stage.nest.body.push_back(std::move(step));
    return static_cast<std::uint32_t>(stage.nest.body.size() - 1);
  }

  void finish(Stage stage, const Address& output, std::vector<std::int64_t> strides) {
    stage.nest.output = {.dtype = stage.nest.body.back().dtype, .strides = std::move(strides)};
    stage.addresses.push_back(output);
    simplify_loops(stage.nest);
    plan_.stages.push_back(std::move(stage));
  }

  const Graph& graph_;
  const std::vector<Node>& nodes_;
  const std::vector<bool> fused_;
  std::vector<std::optional<Place>> places_;
  std::unordered_map<NodeId, std::size_t> result_of_;  ///< The first result that each node is.
  Plan plan_;
};

}  // namespace

Plan make_plan(const Graph& graph) { return Planner(graph).run(); }

}  // namespace jitkeep
