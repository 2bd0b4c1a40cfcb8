#include "jit/mlir/graph/schedule.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "jit/plan/cpu_sums.h"

namespace jitkeep::codegen {
namespace {

constexpr std::int64_t kMostCopies = 4;
constexpr std::int64_t kMostVectors = 4;
constexpr unsigned kCheapBody = 8;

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
  std::int64_t per_iteration = nest.body_cost;
  for (const auto& strides : nest.input_strides)
    per_iteration += access_cost(strides[chosen], lanes);
  const double per_store =
      nest.loops[chosen].reduces
          ? 1 + 2 * std::log2(lanes)
          : static_cast<double>(access_cost(nest.output_strides[chosen], lanes));
  return iterations * static_cast<double>(per_iteration) + stores * per_store;
}

/// Whether the turns of a loop read the same vectors of some input.
bool shares_vectors(const NestProfile& nest, const Schedule& schedule, std::size_t loop) {
  return std::ranges::any_of(nest.input_strides, [&](const auto& strides) {
    return strides[loop] == 0 && strides[schedule.vector_loop.value()] != 0;
  });
}

/// The lanes for a parallel vector loop of a reduction: as many vectors as leave room for the
/// loads.
std::int64_t lanes_of_tile(const NestProfile& nest, const Schedule& schedule,
                           const CpuTarget& target) {
  const std::size_t chosen = schedule.vector_loop.value();
  const auto [extent, reduces, is_guess, may_have_lanes] = nest.loops[chosen];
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
  for (std::int64_t vectors = 1; vectors <= std::min(room, kMostVectors); vectors *= 2) {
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
  const std::int64_t most_lanes = target.lanes();
  Schedule schedule;
  double least_cost = HUGE_VAL;
  for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
    std::int64_t lanes = std::min(most_lanes, nest.loops[loop].extent);
    // LLVM takes a total apart into scalars if it has several registers and is no power of two.
    if (lanes * nest.total_bytes > target.vector_bytes)
      lanes = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(lanes));
    const double cost = cost_of_vectorising(nest, loop, lanes);
    if (cost > least_cost || !nest.loops[loop].may_have_lanes) continue;
    least_cost = cost;
    schedule = {.vector_loop = loop, .lanes = lanes, .jammed_loop = std::nullopt};
  }

  if (!schedule.vector_loop || std::ranges::none_of(nest.loops, &NestProfile::Loop::reduces) ||
      nest.body_cost > kCheapBody) {
    return schedule;
  }
  for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
    if (nest.loops[loop].reduces || loop == schedule.vector_loop) continue;
    if (schedule.jammed_loop && shares_vectors(nest, schedule, *schedule.jammed_loop) &&
        !shares_vectors(nest, schedule, loop))
      continue;
    schedule.jammed_loop = loop;
    schedule.copies = std::min(kMostCopies, nest.loops[loop].extent);
  }
  schedule.lanes = lanes_of_tile(nest, schedule, target);
  if (schedule.jammed_loop && schedule.lanes == kMostVectors * most_lanes &&
      nest.loops[*schedule.jammed_loop].extent % kRowsOfLargestTile == 0)
    schedule.copies = kRowsOfLargestTile;
  return schedule;
}

}  // namespace jitkeep::codegen
