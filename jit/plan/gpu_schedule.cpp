#include "jit/plan/gpu_schedule.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>

#include "jit/cuda/cuda_image.h"

namespace jitkeep::nvrtc {
namespace {

constexpr std::int64_t kThreads = CudaImage::Launch::kThreads;
constexpr std::int64_t kWarp = 32;
constexpr std::int64_t kSide = 16;
constexpr std::int64_t kNoEnd = kMaxElements + 1;

/// A reduction with fewer threads than this is split, while each keeps kLeastTerms terms.
constexpr std::int64_t kWantedThreads = 65536;
constexpr std::int64_t kLeastTerms = 16;
/// Fewer would not pay for a second launch.
constexpr std::int64_t kFewestParts = 4;
/// From so many terms on, a whole block folds them.
constexpr std::int64_t kManyTerms = 8 * kThreads;
/// So many tiles keep a GPU busy, however deep they are.
constexpr double kManyTiles = 128;

std::int64_t divide_up(std::int64_t count, std::int64_t by) { return (count + by - 1) / by; }

/// The group's points, where a dynamic loop is taken to be long.
std::int64_t likely_points(const Nest& nest, const LoopGroup& group) {
  double points = 1;
  for (const std::size_t loop : group)
    points *= static_cast<double>(nest.loops[loop].extent.fixed().value_or(kGuessForDynamic));
  return static_cast<std::int64_t>(std::min(points, static_cast<double>(kMaxElements)));
}

LoopGroup loops_where(const Nest& nest, const auto& wanted) {
  LoopGroup group;
  for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
    if (wanted(loop)) group.push_back(loop);
  }
  return group;
}

LoopGroup loops_that(const Nest& nest, bool reduce) {
  return loops_where(nest, [&](std::size_t loop) { return nest.loops[loop].reduces == reduce; });
}

/// None where the terms make one block.
std::int64_t block_for(const Nest& nest, const Extent& terms_in_a_row, std::int64_t terms) {
  return nest.is_float_sum() && terms_in_a_row.fixed().value_or(kMaxElements) > terms ? terms : 0;
}

bool is_spread(const Extent& stride) { return !stride.fixed() || std::abs(*stride.fixed()) > 1; }

/// Inputs whose loads would not coalesce if neighbouring threads moved along this loop.
std::ptrdiff_t scattered_inputs(const Nest& nest, std::size_t loop) {
  return std::ranges::count_if(nest.inputs,
                               [&](const Walk& input) { return is_spread(input.strides[loop]); });
}

/// Whether neighbouring threads should share the terms of one point.
bool folds_in_teams(const Nest& nest) {
  const LoopGroup points = loops_that(nest, /*reduce=*/false);
  return points.empty() ||
         scattered_inputs(nest, nest.loops.size() - 1) <= scattered_inputs(nest, points.back());
}

enum class Terms : std::uint8_t { few, many };

Schedule schedule_reduction(const Nest& nest, Terms kind) {
  Reduction way{.points = loops_that(nest, /*reduce=*/false),
                .terms = loops_that(nest, /*reduce=*/true)};
  const Extent points = points_of(nest, way.points);
  const Extent terms = points_of(nest, way.terms);
  if (folds_in_teams(nest)) {
    // Part of a warp gives the bits that a whole one would, whose other threads add zeros.
    const auto in_warp =
        std::bit_ceil<std::uint64_t>(std::min(terms.fixed().value_or(kWarp), kWarp));
    way.team = kind == Terms::many ? kThreads : static_cast<std::int64_t>(in_warp);
  }
  // With dynamic points, the parts could take any amount of memory.
  if (points.fixed() && kind == Terms::many) {
    if (const std::int64_t most = kWantedThreads / (*points.fixed() * way.team);
        most >= kFewestParts) {
      const Extent worthwhile =
          terms.quotient(way.team * kLeastTerms * kFewestParts) * kFewestParts;
      way.parts = ((worthwhile - 1).at_least_zero() + 1).at_most(most);
      way.most_parts = way.parts.fixed().value_or(most);
    }
  }
  way.block = block_for(nest, terms.divided_up(way.team * way.most_parts), kTermsOfBlock);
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

/// A schedule, and the number of terms from which on it does not serve.
struct Bounded {
  Schedule schedule;
  std::int64_t end = kNoEnd;
};

/// Nothing where tiles would reuse no loads. It ends where they would leave most of the GPU idle.
std::optional<Bounded> schedule_product(const Nest& nest) {
  if (nest.fold != Op::matmul) return std::nullopt;
  const auto row = side_of(nest, nest.inputs[0], nest.inputs[1]);
  const auto column = side_of(nest, nest.inputs[1], nest.inputs[0]);
  if (!row || !column) return std::nullopt;
  TiledProduct way{.batches = {}, .row = *row, .column = *column, .depth = nest.loops.size() - 1};
  way.batches = loops_where(nest, [&](std::size_t loop) {
    return loop != way.row && loop != way.column && loop != way.depth;
  });

  const std::int64_t rows = likely_points(nest, {way.row});
  const std::int64_t columns = likely_points(nest, {way.column});
  const std::int64_t narrower = std::min(rows, columns);
  way.each = narrower >= 16 * kSide ? 4 : narrower >= 4 * kSide ? 2 : 1;
  way.block = block_for(nest, nest.loops[way.depth].extent, kTermsOfTiledBlock);
  const std::int64_t side = kSide * way.each;
  const double likely_tiles = static_cast<double>(likely_points(nest, way.batches)) *
                              static_cast<double>(divide_up(rows, side) * divide_up(columns, side));
  if (narrower < 4) return std::nullopt;
  const Extent tiles = points_of(nest, way.batches) * nest.loops[way.row].extent.divided_up(side) *
                       nest.loops[way.column].extent.divided_up(side);
  return Bounded{.schedule = {.way = std::move(way), .blocks = tiles},
                 .end = likely_tiles < kManyTiles
                            ? static_cast<std::int64_t>(1024 * likely_tiles) + 1
                            : kNoEnd};
}

}  // namespace

Extent points_of(const Nest& nest, const LoopGroup& group) {
  Extent points = 1;
  for (const std::size_t loop : group) points *= nest.loops[loop].extent;
  return points;
}

std::vector<Schedule> choose_schedules(const Nest& nest) {
  if (!nest.fold) {
    LoopGroup points = loops_that(nest, /*reduce=*/false);
    const Extent blocks = points_of(nest, points).divided_up(kThreads);
    return {{.way = Elementwise{std::move(points)}, .blocks = blocks}};
  }
  std::vector<Bounded> ways;
  if (std::optional<Bounded> tiled = schedule_product(nest)) ways.push_back(std::move(*tiled));
  if (folds_in_teams(nest)) ways.push_back({schedule_reduction(nest, Terms::few), kManyTerms});
  ways.push_back({schedule_reduction(nest, Terms::many)});

  const Extent terms = points_of(nest, loops_that(nest, /*reduce=*/true));
  const auto reaches = [&](std::int64_t count) -> Extent {
    if (count == 0 || count == kNoEnd) return count == 0 ? 1 : 0;
    return (terms - count + 1).at_least_zero().at_most(1);
  };
  std::vector<Schedule> schedules;
  for (std::int64_t first = 0; auto& [schedule, end] : ways) {
    if (end <= first) continue;
    schedule.applies = reaches(first) - reaches(end);
    if (schedule.applies != 0) schedules.push_back(std::move(schedule));
    first = end;
  }
  return schedules;
}

Schedule schedule_for_parts(const Nest& nest) { return schedule_reduction(nest, Terms::few); }

SumOrder order_on_gpu(const Nest& sum, std::span<const std::int64_t> lengths) {
  const std::int64_t terms = points_of(sum, loops_that(sum, /*reduce=*/true)).evaluate(lengths);
  for (const Schedule& schedule : choose_schedules(sum)) {
    const auto* const way = std::get_if<Reduction>(&schedule.way);
    if (way != nullptr && schedule.applies.evaluate(lengths) != 0)
      return {terms, way->team > 1 ? std::max(way->team, kWarp) : 1, way->parts.evaluate(lengths)};
  }
  return {terms, 0, 0};  // In tiles.
}

}  // namespace jitkeep::nvrtc
