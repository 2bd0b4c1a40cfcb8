// Measures what docs/performance.md says of whole programs.
//
//   jitkeep-bench-programs [LENGTHS.csv]
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <map>
#include <memory>
#include <sstream>

#include "demo/lengths.h"
#include "support/fail.h"
#include "support/time.h"
#include "workload.h"

namespace jitkeep::bench {
namespace {

double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

/// Warm calls, with their results allocated. The two take turns, so that both meet the same noise.
void compare_dynamic_with_static(Results& results, const demo::Lengths& lengths) {
  const TemporaryDirectory cache;
  const LayerInputs inputs(std::ranges::max(lengths));
  const Array w = inputs.w();
  const Array b = inputs.b();
  const std::array runtimes{Runtime(config_for(cache)), Runtime(config_for(cache))};
  const std::array functions{runtimes[0].jit("layer", layer), runtimes[1].jit("layer", layer)};
  const auto serve = [&](const demo::Lengths& requests, bool marked) {
    const Stopwatch serving;
    for (const std::int64_t rows : requests) {
      marked ? functions[1](dynamic(inputs.x(rows), 0), w, b) : functions[0](inputs.x(rows), w, b);
    }
    return seconds(serving.elapsed());
  };
  const auto warm_ratio = [&](const demo::Lengths& requests) {
    std::vector<double> ratios(15);
    for (double& ratio : ratios) {
      const double fixed = serve(requests, false);
      ratio = serve(requests, true) / fixed;
    }
    return median(ratios);
  };
  const double cold_static = serve(lengths, false);
  const double cold_dynamic = serve(lengths, true);
  print_figure(
      fmt::format("{} requests, static: compiles in {:.1f} s", lengths.size(), cold_static),
      std::to_string(runtimes[0].stats().compiles));
  const std::uint64_t compiles = runtimes[1].stats().compiles;
  results.check(fmt::format("with a dynamic axis: compiles in {:.1f} s", cold_dynamic),
                std::to_string(compiles), "1", compiles == 1);
  results.at_most("time of warm calls, dynamic / static", warm_ratio(lengths), 1.25);
  // One static kernel stays in the processor's caches, as thousands cannot.
  for (const std::int64_t rows : {std::ranges::min(lengths), std::ranges::max(lengths) / 16}) {
    print_figure(fmt::format("  with every request of {} rows", rows),
                 fmt::format("{:.2f}", warm_ratio(demo::Lengths(2000, rows))));
  }
}

/// From the call to its result, with the worker running and no disk.
double seconds_to_compile(const auto& body) {
  const Runtime runtime({.disk_limit = 0, .on_compile = OnCompile::allow});
  const Array x = LayerInputs(4).x(4).copy();
  runtime.jit("start", [](const Tensor& t) { return tanh(t); })(x);
  std::vector<double> times(3);
  for (double& time : times) {
    runtime.clear();
    const Stopwatch compiling;
    runtime.jit("timed", body)(x);
    time = seconds(compiling.elapsed());
  }
  return median(times);
}

void compare_compile_times(Results& results) {
  const auto chain = [](int steps) {
    return seconds_to_compile([steps](Tensor x) {
      for (int i = 0; i < steps; ++i) x = tanh(x * 1.01 + i * 1e-4);
      return x;
    });
  };
  const double shorter = chain(400);
  const double longer = chain(4000);
  results.at_most(
      fmt::format("chain of 4,000 steps ({:.2f} s) / of 400 ({:.2f} s)", longer, shorter),
      longer / shorter, 15);

  const auto loop = [](int rounds) {
    return seconds_to_compile([rounds](const Tensor& x) {
      return fori_loop(
          0, rounds, [](const Tensor& i, const Tensor& y) { return tanh(y * 1.01 + i * 1e-4); }, x);
    });
  };
  results.at_most("loop of 4,000 rounds / of 4", loop(4000) / loop(4), 1.5);
}

struct Row {
  double run_seconds;
  double resident_megabytes;
  double helper_megabytes;
};

/// The table that an example prints, by its first column.
std::map<int, Row> rows_of(std::string_view example) {
  const std::string command =
      fmt::format("JITKEEP_DISK_LIMIT=0 \"$(dirname \"$(readlink /proc/{}/exe)\")/jitkeep-{}\"",
                  getpid(), example);
  // NOLINTNEXTLINE(bugprone-command-processor): the command holds nobody's text.
  const std::unique_ptr<FILE, int (*)(FILE*)> output(popen(command.c_str(), "r"), pclose);
  if (!output) fail_errno("run", example);
  std::map<int, Row> rows;
  for (std::array<char, 256> line{};
       std::fgets(line.data(), line.size(), output.get()) != nullptr;) {
    int count = 0;
    double skipped = 0;
    if (Row row{}; std::istringstream(line.data()) >> count >> skipped >> skipped >>
                   row.run_seconds >> row.resident_megabytes >> row.helper_megabytes) {
      rows[count] = row;
    }
  }
  return rows;
}

void measure_examples(Results& results) {
  const auto growth = [&](std::string_view what, const Row& early, const Row& late) {
    results.at_most(fmt::format("{}, MB (from {:.1f}; helpers {:.0f})", what,
                                early.resident_megabytes, early.helper_megabytes),
                    late.resident_megabytes - early.resident_megabytes, 1);
  };
  const auto lstm = rows_of("lstm");
  growth("LSTM, batch 100 to 5,000", lstm.at(100), lstm.at(5000));
  // An epoch is short and a shared machine is noisy, so the fastest run counts.
  double second = HUGE_VAL;
  double twentieth = HUGE_VAL;
  for (int run = 0; run < 7; ++run) {
    const auto cnn = rows_of("cnn");
    if (run == 0) growth("CNN, epoch 2 to 20", cnn.at(2), cnn.at(20));
    second = std::min(second, cnn.at(2).run_seconds);
    twentieth = std::min(twentieth, cnn.at(20).run_seconds);
  }
  results.at_most(fmt::format("CNN, time of epoch 20 / of epoch 2 ({:.2f} s)", second),
                  twentieth / second, 1.1);
}

}  // namespace

void run(Results& results, std::span<char*> arguments) {
  compare_dynamic_with_static(results, arguments.size() > 1 ? demo::read_lengths(arguments[1], "")
                                                            : demo::synthetic_lengths());
  compare_compile_times(results);
  measure_examples(results);
}

}  // namespace jitkeep::bench
