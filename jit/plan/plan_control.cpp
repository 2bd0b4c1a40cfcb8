// Loops and branches. A carry lives in one buffer for the whole loop, and a scan reads and writes
// its slices where they lie, at offsets that depend on its counter.
#include <unordered_set>
#include <utility>

#include "jit/plan/region_planner.h"

namespace jitkeep {
namespace {

/// Which inputs of a loop or branch are gathered from, at any depth.
std::vector<bool> gathered_inputs(const Node& control) {
  std::vector<bool> gathered(control.operands.size());
  for (const Region& region : control.regions) {
    for (const Node& node : region.nodes) {
      const std::vector<bool> inner =
          node.op == Op::gather ? std::vector{true} : gathered_inputs(node);
      for (std::size_t position = 0; position < inner.size(); ++position) {
        const Node& source = region.nodes[node.operands[position]];
        if (inner[position] && source.op == Op::parameter) gathered[source.attributes[0]] = true;
      }
    }
  }
  return gathered;
}

}  // namespace

std::vector<Place> RegionPlanner::place_inputs(NodeId control,
                                               std::span<const std::optional<NodeId>> results) {
  const Node& node = region_.nodes[control];
  const Roles roles(node);
  const bool is_loop = node.op != Op::cond;
  const std::vector<bool> gathered = gathered_inputs(node);
  std::unordered_map<std::uint32_t, std::size_t> readers;  // Of each buffer.
  for (const NodeId operand : node.operands) {
    if (places_[operand]) ++readers[places_[operand]->address.buffer];
  }

  std::vector<Place> inputs;
  for (const NodeId operand : node.operands) {
    const std::size_t position = inputs.size();
    const std::optional<NodeId> result =
        is_loop && position < roles.leading ? results[position] : std::nullopt;
    if (position >= roles.leading) {
      // What a gather needs flat is copied once, and not in each round.
      const bool flat = is_loop && position >= roles.first_free() && gathered[position];
      inputs.push_back(flat ? in_flat_memory(operand) : in_memory(operand));
    } else if (result && destination_of_.contains(*result)) {
      store(operand, inputs.emplace_back(memory_for(*result)));
    } else if (may_overwrite(operand, control) && readers[places_[operand]->address.buffer] == 1) {
      inputs.push_back(*places_[operand]);  // So nested loops fill one array in place.
    } else {
      inputs.push_back(copy_of(operand));
    }
  }
  return inputs;
}

void RegionPlanner::plan_control(NodeId id) {
  const Node& node = region_.nodes[id];
  std::vector<std::optional<NodeId>> results(node.regions[0].results.size());
  for (const NodeId result : results_of_[id]) results[region_.nodes[result].attributes[0]] = result;

  Environment inside{
      .parameters = place_inputs(id, results), .carries = carries_of(node), .destinations = {}};
  for (std::size_t index = 0; index < results.size(); ++index) {
    const std::optional<NodeId> result = results[index];
    if (result)
      places_[*result] = index < inside.carries ? inside.parameters[index] : memory_for(*result);
    if (index >= inside.carries)
      inside.destinations.push_back(result ? places_[*result] : std::nullopt);
  }

  const auto plan_region = [&](std::size_t index) {
    RegionPlanner(writer_, node.regions[index], inside).run();
  };
  if (node.op == Op::scan) plan_scan(node, inside);
  if (node.op == Op::while_loop)
    writer_.repeat_while(inside.parameters[0], [&] { plan_region(0); });
  if (node.op == Op::cond) {
    writer_.branch(inside.parameters[0], [&](bool taken) { plan_region(taken ? 0 : 1); });
  }
}

void RegionPlanner::plan_scan(const Node& node, const Environment& whole) {
  const Roles roles(node);
  const Extent& trips = node.extents[0];
  writer_.repeat(trips, [&](const Extent& round) {
    const Extent index = roles.backwards ? trips - 1 - round : round;
    Environment slices = whole;
    for (Place& x : std::span(slices.parameters).subspan(roles.leading, roles.scanned))
      x = x.at(index);
    for (std::optional<Place>& y : slices.destinations) {
      if (y) y = y->at(index);
    }
    RegionPlanner(writer_, node.regions[0], std::move(slices)).run();
  });
}

void RegionPlanner::pass_on_carries() {
  const auto carries = std::span(environment_.parameters).first(environment_.carries);
  std::unordered_set<std::uint32_t> overwritten;
  for (const Place& carry : carries) overwritten.insert(carry.address.buffer);

  // A next value may be another carry, or a view of its own.
  std::vector<Place> next;
  for (const Place& carry : carries) {
    const NodeId id = region_.results[next.size()];
    next.push_back(in_memory(id));
    if (next.back() != carry && overwritten.contains(next.back().address.buffer)) {
      next.back() = writer_.scratch(type_of(id));
      store(id, next.back());
    }
  }
  for (std::size_t i = 0; i < carries.size(); ++i) {
    writer_.copy(type_of(region_.results[i]), next[i], carries[i]);
  }
}

}  // namespace jitkeep
