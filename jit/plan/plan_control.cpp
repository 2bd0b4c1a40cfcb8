// Loops and branches. A carry lives in one buffer for the whole loop, and a scan reads and writes
// its slices where they lie, at offsets that depend on its counter.
#include <unordered_set>
#include <utility>

#include "jit/plan/region_planner.h"

namespace jitkeep {

void RegionPlanner::plan_control(NodeId id) {
  const Node& node = region_.nodes[id];
  const Roles roles(node);
  std::vector<std::optional<Place>> outputs(node.regions[0].results.size());
  for (const NodeId result : results_of_[id]) {
    outputs[region_.nodes[result].attributes[0]] = places_[result] = memory_for(result);
  }

  Surroundings inside{
      .parameters = {}, .carries = node.op == Op::cond ? 0 : roles.leading, .destinations = {}};
  inside.destinations.assign(outputs.begin() + static_cast<std::ptrdiff_t>(inside.carries),
                             outputs.end());
  for (const NodeId operand : node.operands) {
    const std::size_t position = inside.parameters.size();
    if (position >= roles.leading) {
      inside.parameters.push_back(in_memory(operand));
      continue;
    }
    const bool is_result = position < inside.carries && outputs[position];
    inside.parameters.push_back(is_result ? *outputs[position] : writer_.scratch(type_of(operand)));
    store(operand, inside.parameters.back());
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

void RegionPlanner::plan_scan(const Node& node, const Surroundings& whole) {
  const Roles roles(node);
  const Extent& trips = node.extents[0];
  writer_.repeat(trips, [&](const Extent& round) {
    const Extent index = roles.backwards ? trips - 1 - round : round;
    Surroundings slices = whole;
    for (Place& x : std::span(slices.parameters).subspan(roles.leading, roles.scanned))
      x = x.at(index);
    for (std::optional<Place>& y : slices.destinations) {
      if (y) y = y->at(index);
    }
    RegionPlanner(writer_, node.regions[0], std::move(slices)).run();
  });
}

void RegionPlanner::pass_on_carries() {
  const auto carries = std::span(surroundings_.parameters).first(surroundings_.carries);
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
