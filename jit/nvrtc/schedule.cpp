#include "jit/nvrtc/schedule.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>

#include "jit/cuda/cuda_image.h"
#include "jit/plan/fold.h"

namespace jitkeep::nvrtc {
namespace {

constexpr std::int64_t kThreads = CudaImage::Launch::kThreads;
constexpr std::int64_t kWarp = 32;
constexpr std::int64_t kSide = 16;

/// Enough to fill any GPU. Beyond it, each block takes several turns.
constexpr std::int64_t kMostBlocks = 4096;
/// A reduction with fewer threads than this is split, while each keeps kLeastTerms terms.
constexpr std::int64_t kWantedThreads = 65536;
constexpr std::int64_t kLeastTerms = 16;

std::int64_t divide_up(std::int64_t count, std::int64_t by) { return (count + by - 1) / by; }

std::uint32_t grid_of(std::int64_t blocks) {
  return static_cast<std::uint32_t>(std::min(blocks, kMostBlocks));
}

LoopGroup loops_where(const Nest& nest, const auto& wanted) {
  LoopGroup group;
  for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
    if (wanted(loop)) group.push_back(loop);
  }
  return group;
}

DType total_dtype(const Nest& nest, std::int64_t terms_in_a_row) {
  const DType dtype = nest.body.back().dtype;
  const std::int64_t longest = nest.fold == Op::matmul ? kLongestF32Product : kLongestF32Sum;
  const bool adds = info(*nest.fold).combiner == Op::add;
  return adds && dtype == DType::f32 && terms_in_a_row > longest ? DType::f64 : dtype;
}

/// Inputs whose loads would not coalesce if neighbouring threads moved along this loop.
std::ptrdiff_t scattered_inputs(const Nest& nest, std::size_t loop) {
  return std::ranges::count_if(
      nest.inputs, [&](const Walk& input) { return std::abs(input.strides[loop]) > 1; });
}

Schedule schedule_reduction(const Nest& nest, Reduction way) {
  const std::int64_t points = points_of(nest, way.points);
  const std::int64_t terms = points_of(nest, way.terms);
  if (way.points.empty() ||
      scattered_inputs(nest, way.terms.back()) <= scattered_inputs(nest, way.points.back())) {
    way.team =
        terms >= 8 * kThreads
            ? kThreads
            : static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::min(terms, kWarp)));
  }
  const std::int64_t parts =
      std::min(kWantedThreads / (points * way.team), terms / (way.team * kLeastTerms));
  if (parts >= 4) way.parts = parts;  // Fewer would not pay for a second launch.
  way.total = total_dtype(nest, divide_up(terms, way.team * way.parts));
  const std::uint32_t blocks = grid_of(divide_up(points * way.parts * way.team, kThreads));
  return {.way = std::move(way), .blocks = blocks};
}

/// The longest parallel loop that moves one factor alone.
std::optional<std::size_t> side_of(const Nest& nest, const Walk& moved, const Walk& still) {
  const LoopGroup loops = loops_where(nest, [&](std::size_t loop) {
    return !nest.loops[loop].reduces && moved.strides[loop] != 0 && still.strides[loop] == 0;
  });
  if (loops.empty()) return std::nullopt;
  return std::ranges::max(loops, {}, [&](std::size_t loop) { return nest.loops[loop].extent; });
}

/// Nothing where tiles would reuse no loads, or leave most of the GPU idle.
std::optional<Schedule> schedule_product(const Nest& nest) {
  const auto row = side_of(nest, nest.inputs[0], nest.inputs[1]);
  const auto column = side_of(nest, nest.inputs[1], nest.inputs[0]);
  if (!row || !column) return std::nullopt;
  TiledProduct way{.batches = {}, .row = *row, .column = *column, .depth = nest.loops.size() - 1};
  way.batches = loops_where(nest, [&](std::size_t loop) {
    return loop != way.row && loop != way.column && loop != way.depth;
  });

  const std::int64_t rows = nest.loops[way.row].extent;
  const std::int64_t columns = nest.loops[way.column].extent;
  const std::int64_t depth = nest.loops[way.depth].extent;
  const std::int64_t narrower = std::min(rows, columns);
  way.each = narrower >= 16 * kSide ? 4 : narrower >= 4 * kSide ? 2 : 1;
  way.total = total_dtype(nest, depth);
  const std::int64_t tiles = points_of(nest, way.batches) * divide_up(rows, kSide * way.each) *
                             divide_up(columns, kSide * way.each);
  if (narrower < 4 || depth > 1024 * tiles) return std::nullopt;
  return Schedule{.way = std::move(way), .blocks = grid_of(tiles)};
}

}  // namespace

std::int64_t points_of(const Nest& nest, const LoopGroup& group) {
  std::int64_t points = 1;
  for (const std::size_t loop : group) points *= nest.loops[loop].extent;
  return points;
}

Schedule choose_schedule(const Nest& nest) {
  LoopGroup points = loops_where(nest, [&](std::size_t loop) { return !nest.loops[loop].reduces; });
  if (!nest.fold) {
    const std::uint32_t blocks = grid_of(divide_up(points_of(nest, points), kThreads));
    return {.way = Elementwise{std::move(points)}, .blocks = blocks};
  }
  if (nest.fold == Op::matmul) {
    if (auto tiled = schedule_product(nest)) return std::move(*tiled);
  }
  return schedule_reduction(
      nest, {.points = std::move(points), .terms = loops_where(nest, [&](std::size_t loop) {
                                            return nest.loops[loop].reduces;
                                          })});
}

}  // namespace jitkeep::nvrtc
