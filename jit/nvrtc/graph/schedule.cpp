#include "jit/nvrtc/graph/schedule.h"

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

/// A reduction with fewer threads than this is split, while each keeps kLeastTerms terms.
constexpr std::int64_t kWantedThreads = 65536;
constexpr std::int64_t kLeastTerms = 16;

std::int64_t divide_up(std::int64_t count, std::int64_t by) { return (count + by - 1) / by; }

/// The group's points, where a dynamic loop is taken to be long, and longer if it reduces.
std::int64_t likely_points(const Nest& nest, const LoopGroup& group) {
  double points = 1;
  for (const std::size_t loop : group) {
    const auto& [extent, reduces] = nest.loops[loop];
    points *= static_cast<double>(extent.fixed().value_or(reduces ? kWantedThreads : 1024));
  }
  return static_cast<std::int64_t>(std::min(points, static_cast<double>(kMaxElements)));
}

LoopGroup loops_where(const Nest& nest, const auto& wanted) {
  LoopGroup group;
  for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
    if (wanted(loop)) group.push_back(loop);
  }
  return group;
}

DType total_dtype(const Nest& nest, const Extent& terms_in_a_row) {
  const DType dtype = nest.body.back().dtype;
  const std::int64_t longest = nest.fold == Op::matmul ? kLongestF32Product : kLongestF32Sum;
  const bool adds = info(*nest.fold).combiner == Op::add;
  return adds && dtype == DType::f32 && terms_in_a_row.fixed().value_or(kMaxElements) > longest
             ? DType::f64
             : dtype;
}

/// None where the total is wider than the terms, or they are few.
std::int64_t block_for(const Nest& nest, const Extent& terms_in_a_row, std::int64_t terms) {
  const DType dtype = nest.body.back().dtype;
  const bool rounds = info(*nest.fold).combiner == Op::add && is_floating(dtype) &&
                      total_dtype(nest, terms_in_a_row) == dtype;
  return rounds && terms_in_a_row.fixed().value_or(kMaxElements) > 2 * terms ? terms : 0;
}

bool is_spread(const Extent& stride) { return !stride.fixed() || std::abs(*stride.fixed()) > 1; }

/// Inputs whose loads would not coalesce if neighbouring threads moved along this loop.
std::ptrdiff_t scattered_inputs(const Nest& nest, std::size_t loop) {
  return std::ranges::count_if(nest.inputs,
                               [&](const Walk& input) { return is_spread(input.strides[loop]); });
}

Schedule schedule_reduction(const Nest& nest, Reduction way, bool may_split) {
  const Extent points = points_of(nest, way.points);
  const Extent terms = points_of(nest, way.terms);
  if (way.points.empty() ||
      scattered_inputs(nest, way.terms.back()) <= scattered_inputs(nest, way.points.back())) {
    const std::int64_t count = terms.fixed().value_or(kWarp);
    way.team =
        count >= 8 * kThreads
            ? kThreads
            : static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::min(count, kWarp)));
  }
  // With dynamic points, the parts could take any amount of memory.
  if (may_split && points.fixed()) {
    const Extent worthwhile = terms.quotient(way.team * kLeastTerms);
    const std::int64_t most = std::min(kWantedThreads / (*points.fixed() * way.team),
                                       worthwhile.fixed().value_or(kWantedThreads));
    if (most >= 4) {  // Fewer would not pay for a second launch.
      way.most_parts = most;
      way.parts = most - (most - 1 - worthwhile).at_least_zero();
    }
  }
  const Extent terms_in_a_row = terms.divided_up(way.team * way.most_parts);
  way.total = total_dtype(nest, terms_in_a_row);
  way.block = block_for(nest, terms_in_a_row, kTermsOfBlock);
  const Extent blocks = (points * way.parts * way.team).divided_up(kThreads);
  return {.way = std::move(way), .blocks = blocks};
}

/// The longest parallel loop that moves one factor alone.
std::optional<std::size_t> side_of(const Nest& nest, const Walk& moved, const Walk& still) {
  const LoopGroup loops = loops_where(nest, [&](std::size_t loop) {
    return !nest.loops[loop].reduces && moved.strides[loop] != 0 && still.strides[loop] == 0;
  });
  if (loops.empty()) return std::nullopt;
  return std::ranges::max(loops, {}, [&](std::size_t loop) { return likely_points(nest, {loop}); });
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

  const std::int64_t rows = likely_points(nest, {way.row});
  const std::int64_t columns = likely_points(nest, {way.column});
  const std::int64_t depth = likely_points(nest, {way.depth});
  const std::int64_t narrower = std::min(rows, columns);
  way.each = narrower >= 16 * kSide ? 4 : narrower >= 4 * kSide ? 2 : 1;
  way.total = total_dtype(nest, nest.loops[way.depth].extent);
  way.block = block_for(nest, nest.loops[way.depth].extent, kTermsOfTiledBlock);
  const std::int64_t side = kSide * way.each;
  const double likely_tiles = static_cast<double>(likely_points(nest, way.batches)) *
                              static_cast<double>(divide_up(rows, side) * divide_up(columns, side));
  if (narrower < 4 || static_cast<double>(depth) > 1024 * likely_tiles) return std::nullopt;
  const Extent tiles = points_of(nest, way.batches) * nest.loops[way.row].extent.divided_up(side) *
                       nest.loops[way.column].extent.divided_up(side);
  return Schedule{.way = std::move(way), .blocks = tiles};
}

}  // namespace

Extent points_of(const Nest& nest, const LoopGroup& group) {
  Extent points = 1;
  for (const std::size_t loop : group) points *= nest.loops[loop].extent;
  return points;
}

Schedule choose_schedule(const Nest& nest, bool may_split) {
  LoopGroup points = loops_where(nest, [&](std::size_t loop) { return !nest.loops[loop].reduces; });
  if (!nest.fold) {
    const Extent blocks = points_of(nest, points).divided_up(kThreads);
    return {.way = Elementwise{std::move(points)}, .blocks = blocks};
  }
  if (nest.fold == Op::matmul) {
    if (auto tiled = schedule_product(nest)) return std::move(*tiled);
  }
  return schedule_reduction(
      nest,
      {.points = std::move(points),
       .terms = loops_where(nest, [&](std::size_t loop) { return nest.loops[loop].reduces; })},
      may_split);
}

}  // namespace jitkeep::nvrtc
