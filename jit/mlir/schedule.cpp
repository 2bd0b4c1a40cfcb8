#include "jit/mlir/schedule.h"

#include <algorithm>
#include <cmath>

namespace jitkeep::codegen {
namespace {

constexpr std::int64_t kMostCopies = 4;
constexpr unsigned kCheapBody = 8;

double access_cost(std::int64_t stride, std::int64_t lanes) {
  if (stride == 0 || stride == 1) return 1;
  return stride == -1 ? 2 : 2 * static_cast<double>(lanes);
}

double cost_of_vectorising(const NestProfile& nest, std::size_t chosen, std::int64_t lanes) {
  double stores = 1;
  double iterations = 1;
  for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
    const std::int64_t step = loop == chosen ? lanes : 1;
    const auto trips =
        std::ceil(static_cast<double>(nest.loops[loop].extent) / static_cast<double>(step));
    iterations *= trips;
    if (!nest.loops[loop].reduces) stores *= trips;
  }
  double per_iteration = nest.body_cost;
  for (const auto& strides : nest.input_strides)
    per_iteration += access_cost(strides[chosen], lanes);
  const double per_store = nest.loops[chosen].reduces
                               ? 1 + 2 * std::log2(lanes)
                               : access_cost(nest.output_strides[chosen], lanes);
  return iterations * per_iteration + stores * per_store;
}

}  // namespace

Schedule choose_schedule(const NestProfile& nest, std::int64_t most_lanes) {
  Schedule schedule;
  double least_cost = HUGE_VAL;
  for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
    const std::int64_t lanes = std::min(most_lanes, nest.loops[loop].extent);
    const double cost = cost_of_vectorising(nest, loop, lanes);
    if (cost > least_cost) continue;
    least_cost = cost;
    schedule = {.vector_loop = loop, .lanes = lanes, .jammed_loop = std::nullopt};
  }

  if (std::ranges::none_of(nest.loops, &NestProfile::Loop::reduces) ||
      nest.body_cost > kCheapBody) {
    return schedule;
  }
  for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
    if (nest.loops[loop].reduces || loop == schedule.vector_loop) continue;
    schedule.jammed_loop = loop;
    schedule.copies = std::min(kMostCopies, nest.loops[loop].extent);
  }
  return schedule;
}

}  // namespace jitkeep::codegen
