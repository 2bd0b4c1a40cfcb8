#include "serve.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include <jitkeep/jitkeep.h>

#include "support/system/machine.h"
#include "support/text/units.h"

namespace jk = jitkeep;

namespace jitkeep::demo {
namespace {

constexpr std::int64_t kWidth = 16;
constexpr std::int64_t kOffsets = 64;  ///< Requests start at different rows, so answers differ.

std::vector<float> wavy_values(std::int64_t count, double pace) {
  std::vector<float> values(count);
  for (std::int64_t i = 0; i < count; ++i) {
    values[i] = static_cast<float>(0.5 * std::sin(pace * static_cast<double>(i + 1)));
  }
  return values;
}

struct Model {
  std::vector<float> x;
  std::vector<float> w = wavy_values(kWidth * kWidth, 1.7);
  std::vector<float> b = wavy_values(kWidth, 2.3);
  std::vector<double> expected;  ///< For each row of x.

  explicit Model(std::int64_t rows) : x(wavy_values(rows * kWidth, 0.37)), expected(rows) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < kWidth; ++column) {
        double total = b[column];
        for (std::int64_t k = 0; k < kWidth; ++k)
          total += x[row * kWidth + k] * w[k * kWidth + column];
        const double h = std::tanh(total);
        expected[row] += h / (1 + std::exp(-h));
      }
    }
  }

  bool agrees(std::span<const float> result, std::int64_t first_row, std::int64_t rows) const {
    return std::ranges::equal(
        result, std::span(expected).subspan(first_row, rows),
        [](double got, double wanted) { return std::abs(got - wanted) < 1e-4; });
  }
};

void show_progress(std::size_t done, std::size_t requests, const Stats& stats, bool keep_line) {
  const bool terminal = isatty(STDERR_FILENO) != 0;
  if (!terminal && !keep_line) return;
  fmt::print(stderr, "{}  {:>3}%  {} requests, {} compiles, {} kernels in memory{}",
             terminal ? "\r" : "", 100 * done / requests, format_count(done),
             format_count(stats.compiles), format_count(stats.entries), terminal ? "\x1b[K" : "");
  if (!terminal || done == requests) fmt::print(stderr, "\n");
}

}  // namespace

Outcome serve(std::span<const std::int64_t> lengths) {
  const Model model(std::ranges::max(lengths) + kOffsets);
  const jk::Array w = jk::Array::view(model.w, {kWidth, kWidth});
  const jk::Array b = jk::Array::view(model.b, {kWidth});
  const ByteCount at_start = resident_bytes(getpid());
  const Stopwatch serving;

  const auto layer =
      jk::jit("layer", [](const jk::Tensor& x, const jk::Tensor& w, const jk::Tensor& b) {
        const jk::Tensor h = jk::tanh(jk::matmul(x, w) + b);
        return jk::sum(h * jk::sigmoid(h), /*axis=*/1);
      });

  Outcome outcome;
  std::size_t done = 0;
  for (std::size_t sample = 0; sample < Outcome::kSamples; ++sample) {
    const std::size_t stop = requests_before(sample, lengths.size());
    while (done < stop) {
      const std::int64_t n = lengths[done];
      const auto first_row = static_cast<std::int64_t>(done++) % kOffsets;
      const jk::Array y = layer(jk::Array::view(&model.x[first_row * kWidth], {n, kWidth}), w, b);
      if (!model.agrees(y.values<float>(), first_row, n)) ++outcome.wrong_results;

      if (done % 32 != 0 && done != stop) continue;
      outcome.stats = jk::stats();
      outcome.peak_workers = std::max(outcome.peak_workers, {outcome.stats.worker_bytes});
      show_progress(done, lengths.size(), outcome.stats, /*keep_line=*/done == stop);
    }
    outcome.growth.at(sample) = resident_bytes(getpid()) - at_start;
  }
  outcome.time = serving.elapsed();
  outcome.peak_growth = std::max(status_size("VmHWM") - at_start, std::ranges::max(outcome.growth));
  return outcome;
}

}  // namespace jitkeep::demo
