// A million calls on 8 threads, over far more entries than fit. Nothing may keep growing.
#include <unistd.h>

#include <algorithm>
#include <future>
#include <random>

#include "support/fail.h"
#include "support/files/file.h"
#include "support/system/machine.h"
#include "workload.h"

namespace jitkeep::bench {
namespace {

constexpr int kThreads = 8;
constexpr int kPeriods = 20;
constexpr int kCalls = 1'000'000;
constexpr int kBuilt = 100'000;
constexpr int kCompiled = 5000;

/// Of every 10 calls, one is for a new value; of every 200, one is for a new kernel. The others
/// look back, mostly not far. So every period has the same mix.
class Traffic {
 public:
  explicit Traffic(const Runtime& runtime)
      : values_(runtime, "values", {.size = [](const Value& value) { return 4 * value.size(); }}),
        scaled_(runtime.jit("scaled", scale)) {}

  void call(int number, std::minstd_rand& random) const {
    const bool is_compiled = number % 4 == 1;
    const int spacing = kCalls / (is_compiled ? kCompiled : kBuilt);
    const int newest = number / spacing;
    const int back = static_cast<int>(
        std::exp2(std::uniform_real_distribution(0.0, 1.0)(random) * (is_compiled ? 9 : 13)));
    const int key = number % spacing == (is_compiled ? 1 : 0) ? newest : std::max(newest - back, 0);
    const auto build = [&] { return Value(100 + key % 900, key); };
    const int result = is_compiled ? scaled_(Array::scalar(1), key).item<int>()
                                   : values_.get_or_build(key, build)->back();
    if (result != key) fail(ErrorCode::system, "call {} gave {} for {}", number, result, key);
  }

 private:
  using Value = std::vector<int>;
  static Tensor scale(const Tensor& x, int by) { return x * by; }

  Cache<int, Value> values_;
  decltype(jit("", scale)) scaled_;
};

struct Period {
  double resident = 0;
  double mappings = 0;
  double descriptors = 0;
  double latency = 0;  ///< The median, in nanoseconds.
};

Period run_period(const Traffic& traffic, int first, std::vector<Duration>& times) {
  std::atomic<int> next = 0;
  std::vector<std::future<void>> threads(kThreads);
  for (int seed = first; std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&, random = std::minstd_rand(++seed)]() mutable {
      for (int call = next++; call < std::ssize(times); call = next++) {
        const Stopwatch taken;
        traffic.call(first + call, random);
        times[call] = taken.elapsed();
      }
    });
  }
  for (std::future<void>& thread : threads) thread.get();
  std::ranges::sort(times);
  const std::filesystem::directory_iterator descriptors("/proc/self/fd");
  return {static_cast<double>(resident_bytes(getpid()).value),
          static_cast<double>(std::ranges::count(read_file("/proc/self/maps").value(), '\n')),
          static_cast<double>(std::distance(descriptors, {})),
          static_cast<double>(times[times.size() / 2].count())};
}

}  // namespace

void run(Results& results, std::span<char*> /*arguments*/) {
  const TemporaryDirectory cache;
  Config config = config_for(cache);
  config.memory_limit = (8_MiB).value;
  const Runtime runtime(config);
  const Traffic traffic(runtime);
  std::vector<Duration> times(kCalls / kPeriods);
  std::vector<Period> periods(kPeriods);
  fmt::print("{:>10}{:>12}{:>10}{:>13}{:>12}\n", "calls", "resident", "mappings", "descriptors",
             "median");
  for (int done = 0; Period& period : periods) {
    period = run_period(traffic, done, times);
    done += kCalls / kPeriods;
    fmt::print("{:>10}{:>8.1f} MiB{:>10}{:>13}{:>9} ns\n", done, period.resident / (1 << 20),
               period.mappings, period.descriptors, period.latency);
  }

  const auto compare = [&](std::string_view what, double Period::* figure, double most) {
    const auto median_from = [&](std::ptrdiff_t first) {
      const auto start = periods.begin() + first;
      return median(std::vector(start, start + kPeriods / 4), figure).*figure;
    };
    const double ratio = median_from(kPeriods * 3 / 4) / median_from(kPeriods / 4);
    results.at_most(fmt::format("{}, last quarter / second", what), ratio, most);
  };
  compare("resident memory", &Period::resident, 1.05);
  compare("mappings", &Period::mappings, 1.05);
  compare("descriptors", &Period::descriptors, 1.05);
  compare("median latency", &Period::latency, 1.2);
  const Stats stats = runtime.stats();
  print_figure("builds and compiles; evictions",
               fmt::format("{}; {}", stats.compiles, stats.evictions));
  print_helpers(stats);
}

}  // namespace jitkeep::bench
