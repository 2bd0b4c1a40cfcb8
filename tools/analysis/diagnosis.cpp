#include "analysis/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/frameworks.h"
#include "analysis/trend.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

using Readings = std::span<const Reading>;
using enum Trend::Kind;

// The kernel's counts lag by some pages for each thread.
constexpr double kNegligible = 256 << 10;
constexpr double kSmallestStep = 1 << 20;
/// How far the cache's own count may be from what it makes resident.
constexpr double kAccountingError = 0.25;

ByteCount whole(double bytes) { return {static_cast<std::uint64_t>(std::max(bytes, 0.0))}; }
std::string size_text(double bytes) { return format_size(whole(bytes)); }

Trend trend_in(Readings readings, double negligible, const auto& amount) {
  std::vector<Point> points;
  for (const Reading& reading : readings) points.push_back({reading.seconds, amount(reading)});
  return trend_of(points, negligible);
}

struct Trends {
  explicit Trends(Readings readings) {
    const auto of_part = [&](ByteCount Reading::* part, double negligible) {
      return trend_in(readings, negligible,
                      [&](const Reading& reading) { return bytes_of(reading.*part); });
    };
    cache = of_part(&Reading::cache, kNegligible / 2);
    arrays = of_part(&Reading::arrays, kNegligible);
    device = of_part(&Reading::device_arrays, kNegligible);
    const auto [least, most] = std::ranges::minmax(readings, {}, &Reading::cache);
    outside = trend_in(
        readings, kNegligible + kAccountingError * bytes_of(most.cache - least.cache),
        [](const Reading& reading) { return bytes_of(reading.own) - bytes_of(reading.cache); });
    if (outside.kind == step && outside.growth < kSmallestStep) {
      outside.kind = flat;
      outside.resolution = kSmallestStep;
    }
    heap_growth = bytes_of(readings.back().held_free() - readings.front().held_free());
  }

  bool is_in_arrays() const { return arrays.kind != flat && arrays.growth > outside.growth / 2; }

  Trend cache;
  Trend arrays;
  Trend device;
  Trend outside;  ///< All of the process's own memory but the cache.
  double heap_growth = 0;
};

std::string described(std::string_view what, const Trend& trend) {
  std::string text;
  switch (trend.kind) {
    case flat:
      text = fmt::format("{} grew by less than {}", what,
                         size_text(std::max(trend.resolution, trend.growth)));
      break;
    case step:
      text = fmt::format("{} rose by {}, about {:.1f} s into the watch, and stayed", what,
                         size_text(trend.growth), trend.step_at);
      break;
    case steady:
      text = fmt::format("{} grew by {}, and was still growing", what, size_text(trend.growth));
  }
  if (trend.swing > kSmallestStep)
    text += fmt::format(". Swings of up to {} are left out", size_text(trend.swing));
  return text + ".";
}

Diagnosis as_leak(const Trend& trend, std::string_view where, std::string advice) {
  return {.verdict = Verdict::leak,
          .summary = fmt::format("steady growth {}, at {} a second ({} an hour)", where,
                                 size_text(trend.rate), size_text(trend.rate * 3600)),
          .advice = std::move(advice),
          .doubt = std::string(trend.doubt),
          .growth = whole(trend.growth),
          .rate = whole(trend.rate)};
}

std::string advice_for_leak(const Trends& trends, const Reading& last) {
  if (trends.is_in_arrays())
    return "The program keeps jk::Array values. Look for a list of results or losses, and keep "
           "item() instead.";
  if (trends.heap_growth > trends.outside.growth / 2)
    return "malloc holds it free, so the heap is fragmenting. Try MALLOC_ARENA_MAX=2, or "
           "malloc_trim(0).";
  return fmt::format("{}Run the program under a heap profiler, such as heaptrack.",
                     last.limit ? "No limit of jitkeep's will help. " : "");
}

Diagnosis as_cache(const Trend& trend, const Reading& last) {
  Diagnosis diagnosis{
      .verdict = Verdict::cache,
      .summary = "the growth is the cache, and stops at its limit",
      .advice = "To stop it sooner, use cachectl set. cachectl explain tells why it compiles.",
      .growth = whole(trend.growth)};
  if (!last.limit) {
    diagnosis.advice =
        "To see the limit, run the program with a disk tier, and name its directory with --dir.";
  } else if (last.limit == ByteCount::unlimited()) {
    diagnosis.summary = "the growth is the cache, which has no limit";
    diagnosis.advice = "Give it one: JITKEEP_MEMORY_LIMIT, or cachectl set --memory-limit.";
  } else {
    diagnosis.summary +=
        fmt::format(" of {} ({} are in use)", format_size(*last.limit), format_size(last.cache));
  }
  return diagnosis;
}

Diagnosis conclude(const Trends& trends, const Reading& last) {
  const auto& [cache, arrays, device, outside, heap_growth] = trends;
  if (outside.kind == steady)
    return as_leak(outside, last.limit ? "outside the cache" : "of its memory",
                   advice_for_leak(trends, last));
  // Arrays are counted exactly, so they show through noise that hides the rest.
  if (arrays.kind == steady && outside.kind != flat && trends.is_in_arrays())
    return as_leak(arrays, "of arrays", advice_for_leak(trends, last));
  if (device.kind == steady)
    return as_leak(device, "of arrays on GPUs", "Look for a list that keeps results.");
  if (cache.kind == steady ||
      (cache.kind == step && (outside.kind == flat || cache.growth > outside.growth)))
    return as_cache(cache, last);
  if (outside.kind == step) {
    return {
        .verdict = Verdict::step,
        .summary = fmt::format("it rose once, by {}{}, and stayed", size_text(outside.growth),
                               trends.is_in_arrays() ? " of arrays" : ""),
        .advice =
            "That is no leak: an optimiser's state, gradients or a buffer are made on first use. "
            "Watch again, to see that it does not repeat.",
        .growth = whole(outside.growth)};
  }
  return {.summary = "its memory is not growing",
          .advice = "If it grows only now and then, watch through that: raise --seconds."};
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  return std::to_array<std::string_view>({"stable", "cache", "step", "leak"})
      .at(static_cast<std::size_t>(verdict));
}

Diagnosis diagnose(Readings readings, const Frameworks& frameworks) {
  const Trends trends(readings);
  const Reading& last = readings.back();
  Diagnosis diagnosis = conclude(trends, last);
  if (diagnosis.doubt.empty()) diagnosis.doubt = trends.outside.doubt;
  if (trends.outside.kind != flat) blame_framework(diagnosis, readings, frameworks, trends.outside);

  const bool has_cache = last.limit || last.cache > ByteCount{};
  if (has_cache) diagnosis.evidence.push_back(described("The cache", trends.cache));
  diagnosis.evidence.push_back(
      described(has_cache ? "Memory outside the cache" : "Its memory", trends.outside));
  if (trends.arrays.kind != flat)
    diagnosis.evidence.push_back(described("Of that, arrays", trends.arrays));
  if (trends.device.kind != flat)
    diagnosis.evidence.push_back(described("Arrays on GPUs", trends.device));
  return diagnosis;
}

}  // namespace jitkeep::cachectl
