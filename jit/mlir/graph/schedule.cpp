#include "jit/mlir/graph/schedule.h"

#include <algorithm>
#include <cmath>

namespace jitkeep::codegen {
namespace {

constexpr std::int64_t kMostCopies = 4;
constexpr std::int64_t kMostVectors = 4;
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

/// The lanes for a parallel vector loop of a reduction: as many vectors as leave room for the
/// loads.
std::int64_t lanes_of_tile(const NestProfile& nest, const Schedule& schedule,
                           const CpuTarget& target) {
  const std::size_t chosen = schedule.vector_loop.value();
  const auto [extent, reduces, is_guess] = nest.loops[chosen];
  const auto is_dense = [&](const auto& strides) {
    return strides[chosen] == 0 || strides[chosen] == 1;
  };
  if (reduces || is_guess || !is_dense(nest.output_strides) ||
      !std::ranges::all_of(nest.input_strides, is_dense)) {
    return schedule.lanes;
  }
  const std::int64_t room =
      (target.vector_registers - 4) * 4 / nest.total_bytes / (schedule.copies + 1);
  std::int64_t best = schedule.lanes;
  double least_cost = HUGE_VAL;
  for (std::int64_t vectors = 1; vectors <= std::min(room, kMostVectors); ++vectors) {
    const std::int64_t lanes = vectors * schedule.lanes;
    const std::int64_t trips = (extent + lanes - 1) / lanes;
    const auto cost = static_cast<double>(trips * (2 * vectors + 1));
    if (lanes > extent || cost > least_cost) continue;
    least_cost = cost;
    best = lanes;
  }
  return best;
}

}  // namespace

Schedule choose_schedule(const NestProfile& nest, const CpuTarget& target) {
  const std::int64_t most_lanes = target.vector_bytes / 4;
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
  schedule.lanes = lanes_of_tile(nest, schedule, target);
  return schedule;
}

}  // namespace jitkeep::codegen
