#include "jit/plan/plan.h"

#include <algorithm>
#include <utility>

#include "jit/plan/bands.h"
#include "jit/plan/products.h"
#include "jit/plan/region_planner.h"
#include "jit/plan/tidy.h"

namespace jitkeep {

Plan make_plan(const Graph& graph, Tuning tuning) {
  const Region& main = graph.main;
  PlanWriter writer(graph.symbol_count, tuning);
  RegionPlanner::Environment call{.parameters = std::vector<Place>(graph.argument_count),
                                  .argument_count = graph.argument_count,
                                  .destinations = {}};
  for (const NodeId result : main.results) {
    call.destinations.emplace_back(writer.parameter(
        call.destinations.size(), contiguous_strides(main.nodes[result].type.shape)));
  }
  for (const Node& node : main.nodes) {
    if (node.op == Op::argument) {
      call.parameters[node.attributes[0]] =
          writer.parameter(main.results.size() + node.attributes[0], node.extents);
    } else if (node.op == Op::capture) {
      const std::size_t position = graph.argument_count + node.attributes[0];
      call.parameters.resize(std::max(call.parameters.size(), position + 1));
      call.parameters[position] =
          writer.parameter(main.results.size() + position, contiguous_strides(node.type.shape));
    }
  }
  const std::size_t parameter_count = main.results.size() + call.parameters.size();
  RegionPlanner(writer, main, std::move(call)).run();
  Plan plan = std::move(writer).finish();
  if (tuning == Tuning::for_cpu) form_bands(plan);
  lay_out_scratch(plan, parameter_count);
  return plan;
}

RegionPlanner::RegionPlanner(PlanWriter& writer, const Region& region, Environment environment)
    : writer_(writer),
      region_(region),
      environment_(std::move(environment)),
      fusion_(region, needed_results()),
      places_(region.nodes.size()) {}

std::vector<NodeId> RegionPlanner::needed_results() const {
  std::vector<NodeId> needed;
  for (std::size_t i = 0; i < region_.results.size(); ++i) {
    if (i < environment_.carries || environment_.destinations[i - environment_.carries]) {
      needed.push_back(region_.results[i]);
    }
  }
  return needed;
}

void RegionPlanner::run() {
  const auto for_each_destination = [&](const auto& action) {
    std::size_t position = environment_.carries;
    for (const std::optional<Place>& destination : environment_.destinations) {
      if (destination) action(region_.results[position], *destination);
      ++position;
    }
  };
  for_each_destination([&](NodeId id, const Place& to) { destination_of_.try_emplace(id, to); });
  for (NodeId id = 0; id < region_.nodes.size(); ++id) {
    const Node& node = region_.nodes[id];
    if (node.op == Op::result && fusion_.is_needed(id)) results_of_[node.operands[0]].push_back(id);
  }

  for (NodeId id = 0; id < region_.nodes.size(); ++id) {
    if (!fusion_.is_stored(id) || places_[id]) continue;
    if (info(region_.nodes[id].op).kind == OpKind::control) {
      plan_control(id);
    } else {
      places_[id] = place(id);
    }
  }
  for_each_destination([&](NodeId id, const Place& to) {
    if (places_[id] != to) store(id, to);
  });
  pass_on_carries();
}

Place RegionPlanner::place(NodeId id) {
  const Node& node = region_.nodes[id];
  const OpKind kind = info(node.op).kind;
  if (kind == OpKind::source) return place_source(node);
  if (kind == OpKind::view) return place_view(node);
  if (kind == OpKind::scatter) return place_scatter(id);

  Place output = memory_for(id);
  if (kind == OpKind::elementwise || kind == OpKind::gather) store(id, output);
  if (kind == OpKind::reduction) reduce(node, output);
  if (kind == OpKind::matmul) multiply_matrices(node, output);
  if (kind == OpKind::concatenate) concatenate(node, output);
  if (kind == OpKind::pad) pad(node, output);
  return output;
}

Place RegionPlanner::place_source(const Node& node) {
  if (node.op == Op::constant) return writer_.constant(node.data, node.type.shape);
  if (node.op == Op::iota) return writer_.counting(node.extents[0], node.type.shape);
  const std::size_t first = node.op == Op::capture ? environment_.argument_count : 0;
  return environment_.parameters[first + node.attributes[0]];
}

Place RegionPlanner::place_view(const Node& node) {
  const NodeId operand = node.operands[0];
  if (const auto place = place_of_view(node, type_of(operand).shape, in_memory(operand))) {
    return *place;
  }
  return {.address = in_flat_memory(operand).address,
          .strides = contiguous_strides(node.type.shape)};
}

// In place where it can be, so that a loop which fills an array takes linear time.
Place RegionPlanner::place_scatter(NodeId id) {
  const Node& node = region_.nodes[id];
  const NodeId base = node.operands[0];
  const bool in_place = may_overwrite(base, id) && !destination_of_.contains(id);
  const auto apart_from_output = [&](NodeId input) {
    const Place place = in_memory(input);
    return in_place && place.address.buffer == places_[base]->address.buffer ? copy_of(input)
                                                                             : place;
  };
  const Place positions = apart_from_output(node.operands[1]);
  const Place updates = apart_from_output(node.operands[2]);
  Place output = in_place ? *places_[base] : memory_for(id);
  if (!in_place) store(base, output);

  const Extents& shape = type_of(node.operands[1]).shape;
  Stage stage;
  stage.nest.scatter = node.op;
  writer_.read(stage, DType::i64, positions);
  writer_.read(stage, node.type.dtype, updates);
  writer_.add(std::move(stage), shape, {output.address, Extents(shape.size())});
  return output;
}

bool RegionPlanner::may_overwrite(NodeId id, NodeId writer) const {
  const Node& node = region_.nodes[id];
  const OpKind kind = info(node.op).kind;
  const bool is_carry =
      node.op == Op::parameter && std::cmp_less(node.attributes[0], environment_.carries);
  return (is_carry || (kind != OpKind::source && kind != OpKind::view)) &&
         fusion_.is_last_read_by(id, writer);
}

Place RegionPlanner::memory_for(NodeId id) {
  const auto destination = destination_of_.find(id);
  return destination != destination_of_.end() ? destination->second : writer_.scratch(type_of(id));
}

// Fusion has stored every node that is asked for here, except splats.
Place RegionPlanner::in_memory(NodeId id) {
  if (places_[id]) return *places_[id];
  const Node& splat = region_.nodes[id];
  if (splat.extents.empty()) return writer_.repeated(splat.data, splat.type.shape.size());
  const Extents ones(splat.type.shape.size(), 1);
  Place element = writer_.scratch({splat.type.dtype, ones});
  Draft draft;
  evaluate(id, draft);
  writer_.add(std::move(draft.stage), ones, element);
  return element;
}

Place RegionPlanner::in_flat_memory(NodeId id) {
  if (Place place = in_memory(id); writer_.is_flat(place, type_of(id).shape)) return place;
  return copy_of(id);
}

Place RegionPlanner::copy_of(NodeId id) {
  Place copy = writer_.scratch(type_of(id));
  store(id, copy);
  return copy;
}

void RegionPlanner::store(NodeId id, const Place& output) {
  Draft draft;
  evaluate(id, draft);
  writer_.add(std::move(draft.stage), type_of(id).shape, output);
}

void RegionPlanner::reduce(const Node& node, const Place& output) {
  Draft draft;
  evaluate(node.operands[0], draft);
  draft.stage.nest.fold = node.op;
  writer_.add(std::move(draft.stage), type_of(node.operands[0]).shape, output, node.attributes);
}

void RegionPlanner::multiply_matrices(const Node& node, const Place& output) {
  add_product(writer_, {.type = node.type,
                        .depth = type_of(node.operands[0]).shape.back(),
                        .left = in_memory(node.operands[0]),
                        .right = in_memory(node.operands[1]),
                        .output = output});
}

void RegionPlanner::concatenate(const Node& node, const Place& output) {
  for (std::size_t part = 0; part < node.operands.size(); ++part) {
    Place target = output;
    target.address.offset += node.extents[part] * output.strides[node.attributes[0]];
    store(node.operands[part], target);
  }
}

void RegionPlanner::pad(const Node& node, const Place& output) {
  writer_.copy(node.type, writer_.repeated(node.data, node.type.shape.size()), output);
  store(node.operands[0], place_of_part(node, output));
}

// Adds the steps that give one element of the node. Fusion bounds the depth.
std::uint32_t RegionPlanner::evaluate(NodeId id, Draft& draft) {
  if (const auto known = draft.steps.find(id); known != draft.steps.end()) return known->second;
  const Node& node = region_.nodes[id];
  Stage& stage = draft.stage;
  if (places_[id]) return draft.steps[id] = writer_.read(stage, node.type.dtype, *places_[id]);

  Step step{.op = node.op, .dtype = node.type.dtype, .value = node.data};
  if (node.op == Op::gather) {
    const std::uint32_t position = evaluate(node.operands[1], draft);
    step.operands = {static_cast<std::uint32_t>(stage.nest.inputs.size()), position};
    stage.addresses.push_back(in_flat_memory(node.operands[0]).address);
    stage.nest.inputs.push_back({step.dtype, Extents(node.type.shape.size()), Walk::Kind::indexed});
  } else if (node.op == Op::splat && !node.extents.empty()) {
    const Place bits = writer_.counting(node.extents[0], Extents(node.type.shape.size(), 1));
    step.operands = {writer_.read(stage, DType::i64, bits)};
  } else {
    for (const NodeId operand : node.operands) step.operands.push_back(evaluate(operand, draft));
  }
  return draft.steps[id] = PlanWriter::append(stage, std::move(step));
}

}  // namespace jitkeep
