#include <cstdlib>
#include <set>

#include "jit/plan/plan.h"

namespace jitkeep {

std::vector<std::uint32_t> Nest::symbols() const {
  std::set<std::uint32_t> found;
  for (const Loop& loop : loops) loop.extent.collect_symbols(found);
  for (const Extent& stride : output.strides) stride.collect_symbols(found);
  for (const Walk& input : inputs) {
    for (const Extent& stride : input.strides) stride.collect_symbols(found);
  }
  return {found.begin(), found.end()};
}

std::int64_t Nest::work() const {
  std::int64_t total = 1;
  for (const Step& step : body) {
    if (step.op == Op::argument || step.op == Op::splat) continue;
    total += info(step.op).typing == Typing::real || step.op == Op::threefry ? 16 : 1;
  }
  return total;
}

Extent Nest::lowest_offset(const Walk& walk) const {
  Extent lowest;
  for (std::size_t loop = 0; loop < loops.size(); ++loop) {
    lowest += (-walk.strides[loop]).at_least_zero() * (1 - loops[loop].extent);
  }
  return lowest;
}

std::optional<std::int64_t> Nest::reach(const Walk& walk) const {
  if (walk.kind != Walk::Kind::strided) return std::nullopt;
  std::int64_t elements = 1;
  for (std::size_t loop = 0; loop < loops.size(); ++loop) {
    const auto distance = (walk.strides[loop] * (loops[loop].extent - 1)).fixed();
    if (!distance) return std::nullopt;
    elements += std::abs(*distance);
  }
  return elements;
}

}  // namespace jitkeep
