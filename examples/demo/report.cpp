#include "report.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "support/text/units.h"

namespace jitkeep::demo {
namespace {

std::size_t distinct(const Lengths& lengths) {
  return std::set(lengths.begin(), lengths.end()).size();
}

std::string totals(const Comparison& runs) {
  std::string text;
  const auto row = [&](std::string_view label, auto show) {
    text += fmt::format("{:<28}{:>14}{:>16}\n", label, show(runs.limited), show(runs.unlimited));
  };
  const auto count = [&](std::string_view label, std::uint64_t Stats::* field) {
    row(label, [&](const Outcome& run) { return format_count(run.stats.*field); });
  };
  const auto size = [&](std::string_view label, std::uint64_t Stats::* field) {
    row(label, [&](const Outcome& run) { return format_size({run.stats.*field}); });
  };
  row("", [&](const Outcome& run) {
    return &run == &runs.limited ? "first process" : "second process";
  });
  size("memory limit", &Stats::memory_limit);
  row("wrong results", [](const Outcome& run) { return format_count(run.wrong_results); });
  count("compiles", &Stats::compiles);
  count("memory hits", &Stats::memory_hits);
  count("disk hits", &Stats::disk_hits);
  count("evictions", &Stats::evictions);
  count("workers started", &Stats::workers_started);
  row("time", [](const Outcome& run) { return format_duration(run.time); });
  row("  of it compiling",
      [](const Outcome& run) { return format_duration(run.stats.compile_time); });
  size("cache's own count", &Stats::memory_bytes);
  row("resident growth, peak", [](const Outcome& run) { return format_size(run.peak_growth); });
  row("  beside it: workers, peak",
      [](const Outcome& run) { return format_size(run.peak_workers); });
  size("  beside it: the store", &Stats::store_bytes);
  return text;
}

std::string memory_over_time(const Comparison& runs) {
  constexpr std::uint64_t kBarWidth = 24;
  const ByteCount scale = std::max({runs.limited.peak_growth, runs.unlimited.peak_growth, 1_KiB});
  const auto bar = [&](ByteCount growth) {
    return fmt::format("{:>10} {}", format_size(growth),
                       std::string(kBarWidth * growth.value / scale.value, '#'));
  };
  std::string text =
      fmt::format("Growth of resident memory\n{:>8}  {:<36}{}\n", "requests",
                  "  limit " + format_size({runs.limited.stats.memory_limit}), "  no limit");
  for (std::size_t sample = 0; sample < Outcome::kSamples; ++sample) {
    text +=
        fmt::format("{:>8}  {:<36}{}\n", format_count(requests_before(sample, runs.lengths.size())),
                    bar(runs.limited.growth.at(sample)), bar(runs.unlimited.growth.at(sample)));
  }
  return text;
}

nlohmann::ordered_json to_json(const Outcome& run) {
  return {
      {"wrong_results", run.wrong_results},         {"compiles", run.stats.compiles},
      {"memory_hits", run.stats.memory_hits},       {"disk_hits", run.stats.disk_hits},
      {"evictions", run.stats.evictions},           {"workers_started", run.stats.workers_started},
      {"memory_limit", run.stats.memory_limit},     {"memory_bytes", run.stats.memory_bytes},
      {"peak_growth_bytes", run.peak_growth.value}, {"peak_worker_bytes", run.peak_workers.value},
      {"store_bytes", run.stats.store_bytes}};
}

}  // namespace

std::string describe(const Lengths& lengths) {
  return fmt::format("{} requests with {} distinct lengths from {} to {}",
                     format_count(lengths.size()), format_count(distinct(lengths)),
                     format_count(std::ranges::min(lengths)),
                     format_count(std::ranges::max(lengths)));
}

std::string to_text(const Comparison& runs) {
  return fmt::format("\n{}\n{}", totals(runs), memory_over_time(runs));
}

std::string to_json(const Comparison& runs) {
  const nlohmann::ordered_json json{{"requests", runs.lengths.size()},
                                    {"distinct_lengths", distinct(runs.lengths)},
                                    {"limited", to_json(runs.limited)},
                                    {"unlimited", to_json(runs.unlimited)}};
  return json.dump(2) + "\n";
}

}  // namespace jitkeep::demo
