#include "jit/plan/cpu_sums.h"

#include <algorithm>

namespace jitkeep {
namespace {

double cost_of_term(const Nest& nest, std::size_t vector_loop, const CpuTarget& target) {
  const std::int64_t lanes =
      std::min(nest.loops[vector_loop].extent.fixed().value_or(kMaxElements), target.lanes());
  std::int64_t cost = nest.work();
  for (const Walk& input : nest.inputs) {
    if (input.kind == Walk::Kind::strided)
      cost += access_cost(input.strides[vector_loop].fixed().value_or(kMaxElements), lanes);
  }
  return static_cast<double>(cost) / static_cast<double>(lanes);
}

}  // namespace

std::vector<std::int64_t> lane_loops(const Nest& sum, const CpuTarget& target) {
  double cost_in_a_row = HUGE_VAL;
  std::vector<std::int64_t> loops;
  // Parallel loops come first, and an inner loop wins a tie.
  for (std::int64_t loop = 0; const auto& [extent, reduces] : sum.loops) {
    const double cost = cost_of_term(sum, loop, target);
    if (!reduces) {
      cost_in_a_row = std::min(cost_in_a_row, cost);
    } else if (cost < cost_in_a_row && extent.fixed().value_or(kMaxElements) >= target.lanes()) {
      const auto is_cheaper = [&](std::int64_t other) {
        return cost_of_term(sum, other, target) < cost;
      };
      loops.insert(std::ranges::partition_point(loops, is_cheaper), loop);
    }
    ++loop;
  }
  return loops;
}

SumOrder order_on_cpu(const Nest& sum, std::span<const std::int64_t> lengths,
                      const CpuTarget& target) {
  const auto terms_of_loops = [&](std::int64_t first, std::int64_t end) {
    Extent terms = 1;
    for (const auto& [extent, reduces] : std::span(sum.loops).first(end).subspan(first))
      terms *= reduces ? extent.evaluate(lengths) : 1;
    return terms.evaluate({});
  };
  const std::int64_t end = std::ssize(sum.loops);
  for (const std::int64_t loop : lane_loops(sum, target)) {
    if (const std::int64_t in_lanes = terms_of_loops(loop, loop + 1); in_lanes >= target.lanes())
      return {terms_of_loops(0, loop), in_lanes, terms_of_loops(loop + 1, end)};
  }
  return {terms_of_loops(0, end), 1, 1};
}

}  // namespace jitkeep
