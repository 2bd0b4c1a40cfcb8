// The gradient of a loop or branch is another, whose region computes the first one's again and then
// goes backwards through that. So a scan stores only its carries for each round.
#include <algorithm>

#include "jit/trace/control.h"
#include "jit/trace/gradients/gradient.h"

namespace jitkeep {
namespace {

using ByPosition = std::map<std::size_t, Tensor>;

/// The gradients of the wanted parameters, in their order, each added to what `so_far` has for it.
TensorList pull_region(const Operation& operation, const Region& region, TensorList parameters,
                       const std::vector<std::size_t>& wanted, const ByPosition& seeds,
                       const ByPosition& so_far = {}) {
  BackwardPass pass(operation);
  for (const std::size_t position : wanted) {
    parameters[position] = pass.variable(
        parameters[position], so_far.contains(position) ? so_far.at(position) : Gradient());
  }
  const TensorList results = replay(operation.trace(), region, parameters);
  for (const auto& [position, seed] : seeds) pass.seed(results[position], seed);
  pass.run();

  TensorList gradients;
  for (const std::size_t position : wanted)
    gradients.push_back(pass.gradient_of(parameters[position]));
  return gradients;
}

ByPosition by_position(const std::vector<std::size_t>& positions, const TensorList& tensors) {
  ByPosition found;
  for (std::size_t i = 0; i < positions.size(); ++i) found.emplace(positions[i], tensors[i]);
  return found;
}

/// Makes the scan also stack the carries that each round starts with, and gives those.
TensorList store_carries(const Operation& operation, NodeId scan) {
  Node& node = operation.trace().node_at(scan);
  std::vector<NodeId>& results = node.regions[0].results;
  TensorList stored;
  for (NodeId carry = 0; carry < Roles(node).leading; ++carry) {
    results.push_back(carry);  // A region starts with its parameters.
    stored.push_back(add_result(operation, scan, results.size() - 1));
  }
  return stored;
}

}  // namespace

// The backward scan carries the gradients of the carries and the totals of the free operands, and
// stacks the gradients of what was scanned.
ByPosition pull_scan(const RegionPullback& p) {
  const Operation& operation = p.operation;
  const Node& scan = operation.trace().node_at(p.id);
  const Roles roles(scan);

  std::vector<std::size_t> wanted;
  const auto want = [&](std::size_t first, std::size_t end) {
    std::ranges::copy_if(p.wanted, std::back_inserter(wanted),
                         [&](std::size_t position) { return first <= position && position < end; });
  };
  want(0, roles.leading);
  want(roles.first_free(), p.operands.size());
  const std::size_t carried = wanted.size();
  want(roles.leading, roles.first_free());

  TensorList operands;
  for (const std::size_t position : std::span(wanted).first(carried)) {
    const bool seeded = position < roles.leading && p.seeds.contains(position);
    operands.push_back(seeded ? p.seeds.at(position)
                              : operation.coerce(0, gradient_type(type_of(p.operands[position]))));
  }
  std::ranges::copy(store_carries(operation, p.id), std::back_inserter(operands));
  std::ranges::copy(std::span(p.operands).subspan(roles.leading, roles.scanned),
                    std::back_inserter(operands));
  const std::ranges::subrange stacked_seeds(p.seeds.lower_bound(roles.leading), p.seeds.end());
  for (const auto& [position, seed] : stacked_seeds) operands.push_back(seed);

  const auto round = [&](const TensorList& inputs) {
    auto next = inputs.begin();
    ByPosition seeds;
    ByPosition totals;
    for (const std::size_t position : std::span(wanted).first(carried)) {
      (position < roles.leading ? seeds : totals).emplace(position, *next++);
    }
    TensorList parameters = p.operands;
    for (Tensor& parameter : std::span(parameters).first(roles.first_free())) parameter = *next++;
    for (const auto& [position, seed] : stacked_seeds) seeds.emplace(position, *next++);
    return pull_region(operation, scan.regions[0], std::move(parameters), wanted, seeds, totals);
  };
  const Roles backward(carried, operands.size() - carried, !roles.backwards);
  return by_position(wanted, add_scan(operation, backward, scan.extents[0], operands, round));
}

ByPosition pull_cond(const RegionPullback& p) {
  const Node& cond = p.operation.trace().node_at(p.id);
  return by_position(p.wanted, add_cond(p.operation, p.operands[0], [&](bool taken) {
                       return pull_region(p.operation, cond.regions[taken ? 0 : 1], p.operands,
                                          p.wanted, p.seeds);
                     }));
}

}  // namespace jitkeep
