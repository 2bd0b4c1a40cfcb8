// The points are cut into windows that each hold a whole swing, and the lowest of each is kept.
// From that floor, the third with the most growth is set aside. A step lies within it, and steady
// growth shows in the rest.
#include "analysis/trend.h"

#include <algorithm>
#include <vector>

namespace jitkeep::cachectl {
namespace {

using Points = std::span<const Point>;

constexpr std::size_t kFewestWindows = 4;
constexpr std::size_t kMostWindows = 16;
constexpr std::size_t kFewestInWindow = 2;
constexpr double kShortestWatch = 2;

double largest_fall(Points points) {
  double peak = points[0].bytes;
  double fall = 0;
  for (const Point& point : points) {
    peak = std::max(peak, point.bytes);
    fall = std::max(fall, peak - point.bytes);
  }
  return fall;
}

double highest(Points points) { return std::ranges::max(points, {}, &Point::bytes).bytes; }

/// At each point, the least that is still to come.
std::vector<Point> floor_of(Points points) {
  std::vector<Point> floor(points.begin(), points.end());
  for (std::size_t i = floor.size() - 1; i-- > 0;)
    floor[i].bytes = std::min(floor[i].bytes, floor[i + 1].bytes);
  return floor;
}

/// The lengths of the stretches well above the floor. The first is the one at the start, or zero.
std::vector<std::size_t> excursions(Points points, double negligible) {
  const double height = std::max(largest_fall(points) / 3, negligible);
  const std::vector<Point> floor = floor_of(points);
  std::vector<std::size_t> lengths{0};
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (points[i].bytes - floor[i].bytes > height) {
      ++lengths.back();
    } else {
      lengths.push_back(0);
    }
  }
  return lengths;
}

std::vector<Point> extremes(Points points, std::size_t windows, const auto& order) {
  std::vector<Point> found;
  for (std::size_t i = 0; i < windows; ++i) {
    const std::size_t start = points.size() * i / windows;
    const Points window = points.subspan(start, points.size() * (i + 1) / windows - start);
    found.push_back(
        {window[window.size() / 2].seconds, std::ranges::min(window, order, &Point::bytes).bytes});
  }
  return found;
}

/// Tells a step from steady growth, on a floor that has risen.
void classify(Points floor, Trend& trend) {
  const std::size_t last = floor.size() - 1;
  const std::size_t third = last / 3;
  const auto rise = [&](std::size_t from, std::size_t to) {
    return floor[to].bytes - floor[from].bytes;
  };
  const auto time = [&](std::size_t from, std::size_t to) {
    return floor[to].seconds - floor[from].seconds;
  };

  std::size_t burst = 0;
  for (std::size_t i = 1; i + third <= last; ++i) {
    if (rise(i, i + third) > rise(burst, burst + third)) burst = i;
  }
  double largest_other = 0;
  std::size_t steepest = 0;
  for (std::size_t i = 0; i < last; ++i) {
    if (i < burst || i >= burst + third) largest_other = std::max(largest_other, rise(i, i + 1));
    if (rise(i, i + 1) > rise(steepest, steepest + 1)) steepest = i;
  }
  const double rest = trend.growth - rise(burst, burst + third);
  const double rate_of_rest = rest / (time(0, last) - time(burst, burst + third));

  // Beside a step, a little more growth may be no more than troughs that lined up.
  const double by_chance = rest < trend.growth / 3 ? trend.swing / 4 : 0;
  const bool is_spread = rest - largest_other > std::max(trend.resolution / 3, by_chance);
  const bool goes_on = rise(last - third, last) > rate_of_rest * time(last - third, last) / 3;
  bool started_late = true;
  for (std::size_t i = last - 3; i < last; ++i)
    started_late = started_late && rise(i, i + 1) > std::max(trend.resolution / 2, by_chance);

  if (is_spread && goes_on) {
    trend.kind = Trend::Kind::steady;
    trend.rate = trend.growth / time(0, last);
    if (trend.rate > 1.5 * rate_of_rest) trend.rate = rate_of_rest;
  } else if (started_late) {
    trend.kind = Trend::Kind::steady;
    trend.rate = rise(last - 3, last) / time(last - 3, last);
    trend.doubt = "the growth began only near the end";
  } else {
    trend.kind = Trend::Kind::step;
    trend.step_at = floor[steepest].seconds;
    if (rest > trend.growth / 4 && goes_on) trend.doubt = "it rose more than once";
    if (steepest + 1 == last) trend.doubt = "it rose only at the very end";
  }
}

}  // namespace

Trend trend_of(Points points, double negligible) {
  Trend trend{.resolution = negligible};
  if (points.size() < kFewestWindows * kFewestInWindow) {
    trend.growth = points.empty() ? 0 : std::max(points.back().bytes - points.front().bytes, 0.0);
    trend.kind = trend.growth > negligible ? Trend::Kind::step : Trend::Kind::flat;
    trend.doubt = "there were too few readings";
    return trend;
  }
  const bool is_brief = points.back().seconds - points.front().seconds < kShortestWatch;

  // What a program frees once, after its start, is no swing.
  const std::size_t leading = excursions(points, negligible)[0];
  if (leading < points.size() / 2 && points.size() - leading >= kFewestWindows * kFewestInWindow)
    points = points.subspan(leading);
  trend.swing = largest_fall(points);

  const std::size_t longest_swing =
      std::ranges::max(excursions(points, negligible)) * 8 / 5 + kFewestInWindow;
  const std::size_t fitting = points.size() / longest_swing;
  const std::size_t windows = std::clamp(fitting, kFewestWindows, kMostWindows);
  const std::vector<Point> troughs = extremes(points, windows, std::less());
  const std::vector<Point> peaks = extremes(points, windows, std::greater());
  const std::vector<Point> floor = floor_of(troughs);
  trend.growth = floor.back().bytes - floor.front().bytes;
  trend.resolution =
      std::max({negligible, 2 * largest_fall(troughs), fitting < windows ? trend.swing : 0});

  // Troughs can line up by chance. Growth that is small beside the swings must lift the peaks too,
  // unless there are many windows, and it must show in more than the last.
  const bool is_confirmed = trend.growth > trend.swing / 2 ||
                            (floor[windows - 2].bytes - floor[0].bytes > trend.resolution &&
                             (windows >= 10 || peaks.back().bytes - peaks.front().bytes >
                                                   trend.growth / 2 + 2 * largest_fall(peaks)));
  if (trend.growth > trend.resolution && is_confirmed) classify(floor, trend);
  // A leak can pin the heap, so that the troughs leap once and then wander. The peaks still climb.
  if (trend.kind == Trend::Kind::step && fitting >= windows) {
    const std::vector<Point> ceiling = floor_of(peaks);
    Trend above = trend;
    above.growth = ceiling.back().bytes - ceiling.front().bytes;
    above.resolution = std::max(negligible, 2 * largest_fall(peaks));
    above.doubt = {};
    if (above.growth > above.resolution) classify(ceiling, above);
    if (above.kind == Trend::Kind::steady && above.doubt.empty()) trend = above;
  }
  // If the peaks are no higher, the allocator has only kept the memory of a swing.
  if (trend.kind == Trend::Kind::step && trend.growth < trend.swing + trend.resolution &&
      highest(std::span(peaks).last(2)) - highest(std::span(peaks).first(2)) < trend.growth / 3 &&
      trend.step_at > peaks[0].seconds) {
    trend.kind = Trend::Kind::flat;
  }
  if (fitting < windows && trend.swing > 4 * negligible && trend.growth < 2 * trend.swing)
    trend.doubt = "it rises and falls, and too few of those swings were seen";
  if (is_brief) trend.doubt = "it was watched for less than 2 seconds";
  return trend;
}

}  // namespace jitkeep::cachectl
