// Times warm calls and disk hits beside their baselines. Takes Google Benchmark's options, and
// exits 1 if a target is missed. python/peers.py judges the hits.
#include <benchmark/benchmark.h>

#include <map>
#include <thread>

#include "baselines.h"
#include "cache/memory/memory_tier.h"
#include "jit/nvrtc/library.h"
#include "support/fail.h"
#include "workload.h"

namespace jitkeep::bench {
namespace {

constexpr const char* kRoundTrip = "bare round trip on a Unix socket";
constexpr const char* kDiskHit = "whole call of layer from the disk tier";

/// Keeps each benchmark's median, and prints nothing.
class Medians final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.aggregate_name != "median") continue;
      nanoseconds[run.run_name.function_name] = 1e9 / run.counters.at("items_per_second");
    }
  }

  std::map<std::string, double> nanoseconds;
};

/// `operation` gets the number of the iteration. With threads, the time is for each of them all.
template <class Operation>
void measure(const std::string& name, const Operation& operation, int threads = 1) {
  const auto loop = [operation](benchmark::State& state) {
    std::size_t iteration = 0;
    for ([[maybe_unused]] auto step : state) operation(iteration++);
    state.SetItemsProcessed(state.iterations());
  };
  benchmark::RegisterBenchmark(name.c_str(), loop)
      ->Threads(threads)
      ->UseRealTime()
      ->MinTime(0.1)
      ->Repetitions(15);
}

void check_ratio(Results& results, const Medians& medians, std::string_view what,
                 const std::string& measured, const std::string& baseline, double most) {
  if (!medians.nanoseconds.contains(measured) || !medians.nanoseconds.contains(baseline)) return;
  const double ratio = medians.nanoseconds.at(measured) / medians.nanoseconds.at(baseline);
  results.check(what, fmt::format("{:.2g}", ratio), fmt::format("at most {}", most), ratio <= most);
}

/// Compiling one kernel with NVRTC in this process, beside getting it from the disk tier.
class NvrtcComparison {
 public:
  NvrtcComparison(const CudaToolkit& toolkit, const Runtime& with_room_for_one, std::string header)
      : header_(std::move(header)) {
    const auto source =
        [include = header_.empty() ? "" : "#include <" + header_ + ">\n"](std::size_t number) {
          return include + saxpy_source(static_cast<std::int64_t>(number % 2));
        };
    measure(baseline(), [source, toolkit, library = nvrtc::Library(toolkit)](std::size_t) {
      library.compile(
          "kernel.cu", source(0),
          {"-arch=sm_90", "--no-cache", "-I" + toolkit.include, "-I" + toolkit.cccl_include}, {});
    });

    const auto calls = std::make_shared<std::size_t>(0);
    const auto fetch = [=](std::size_t) {
      const cuda::Binary binary =
          cuda::Program(with_room_for_one, {.code = source(++*calls)}).compile("sm_90");
      if (*calls > 2 && binary.provenance.origin != Origin::disk)
        fail(ErrorCode::system, "a timed call was no disk hit");
    };
    fetch(0);
    fetch(0);
    measure(hit(), fetch);
  }

  std::string label() const { return header_.empty() ? "saxpy" : "with " + header_; }
  std::string baseline() const { return "NVRTC --no-cache, " + label(); }
  std::string hit() const { return "cubin from the disk tier, " + label(); }

 private:
  std::string header_;
};

void measure_baseline() {
  // Locks and shared_ptr skip their atomic operations until a process has had a second thread.
  std::thread([] {}).join();
  const auto lru = std::make_shared<BaselineLru>();
  measure("LRU lookup",
          [lru](std::size_t i) { benchmark::DoNotOptimize(lru->find(lru->keys()[i % 1024])); });

  // What a second thread can give at best on this machine.
  const auto in_own_lru = [](std::size_t) {
    thread_local BaselineLru own;
    benchmark::DoNotOptimize(own.find(own.keys()[0]));
  };
  measure("LRU lookup, one key", in_own_lru);
  measure("LRU lookup, one key, two threads with an LRU each", in_own_lru, 2);
}

/// The memory tier alone, with as many keys of as many bytes as the baseline has.
class ResidentKeys {
 public:
  ResidentKeys() {
    for (std::uint64_t number = 0; Words& words : keys_) {
      words = {7, 11, 515, ++number, 16, 515, 16, 16, 259};
      const Digest entry = digest_of(std::to_string(number));
      memory_.insert(entry, std::make_shared<CachedObject>(memory_.charge_entry(4_KiB)), {});
      memory_.link(std::make_unique<Signature>(SignatureKey(words), entry), owner_, {});
    }
  }
  ~ResidentKeys() { memory_.forget(owner_); }

  void pin(std::size_t i) {
    if (!memory_.read(SignatureKey(keys_[i % 1024])))
      fail(ErrorCode::system, "a timed lookup missed");
  }

 private:
  using Words = std::array<std::uint64_t, 9>;

  std::vector<Words> keys_{1024};
  MemoryTier memory_{{.policy = "adaptive"}};
  OwnerIndex owner_;
};

void measure_hits(const Runtime& runtime) {
  measure("lookup and pin",
          [keys = std::make_shared<ResidentKeys>()](std::size_t i) { keys->pin(i); });

  const Array four = Array::copy_of({1.0F, 2.0F, 3.0F, 4.0F}, {4});
  const auto tiny = runtime.jit("tiny", [](const Tensor& x) { return x * 2.0F + 1.0F; });
  const auto call_tiny = [=](std::size_t) { benchmark::DoNotOptimize(tiny(four)); };
  call_tiny(0);
  measure("warm call", call_tiny);
  measure("warm call, two threads", call_tiny, 2);

  const auto scaled = runtime.jit(
      "scaled", [](const Tensor& x, std::size_t by) { return x * static_cast<float>(by) + 1.0F; });
  for (std::size_t by = 0; by < 1024; ++by) scaled(four, by);
  measure("warm call, 1,024 kernels in turn",
          [=](std::size_t i) { benchmark::DoNotOptimize(scaled(four, i % 1024)); });
}

void measure_variants(const Config& config, std::size_t count) {
  const Cache<std::size_t, int> values(Runtime(config), "values", {.size = [](int) { return 4; }});
  for (std::size_t key = 0; key < count; ++key) values.get_or_build(key, [] { return 0; });
  measure(fmt::format("hit among {}", count), [values, apart = count / 10](std::size_t i) {
    values.get_or_build(i % 10 * apart, [] { return 0; });
  });
}

void parse_options(std::vector<char*> arguments) {
  // Interleaved, so that a noisy moment falls on a figure and its baseline alike.
  std::string interleave = "--benchmark_enable_random_interleaving=true";
  arguments.insert(arguments.begin() + 1, interleave.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (count > 1) fail(ErrorCode::invalid_argument, "there is no option {}", arguments[1]);
}

}  // namespace

void run(Results& results, std::span<char*> arguments) {
  parse_options({arguments.begin(), arguments.end()});
  const Echo echo;
  measure(kRoundTrip, [&](std::size_t) { echo.round_trip(); });
  measure_baseline();
  const TemporaryDirectory cache;
  measure_hits(Runtime(config_for(cache)));
  for (const std::size_t count : {10, 100'000}) measure_variants(config_for(cache), count);

  const LayerInputs inputs(32);
  const Array w = inputs.w();
  const Array b = inputs.b();

  // With room for one kernel, each call traces, fetches, evicts, loads and runs.
  Config one_entry = config_for(cache);
  one_entry.max_entries = 1;
  const Runtime cold(one_entry);
  const auto stored = cold.jit("layer", layer);
  std::size_t calls = 0;
  const auto call_next = [&](std::size_t) {
    stored(inputs.x(1 + static_cast<std::int64_t>(calls++ % 32)), w, b);
  };
  while (calls < 32) call_next(0);
  measure(kDiskHit, call_next);

  std::vector<NvrtcComparison> comparisons;
  if (const auto toolkit = cuda_toolkit()) {
    for (const char* header : {"", "cuda_fp16.h", "cooperative_groups.h"})
      comparisons.emplace_back(*toolkit, Runtime(one_entry), header);
  }

  Medians medians;
  benchmark::RunSpecifiedBenchmarks(&medians);
  benchmark::ClearRegisteredBenchmarks();
  const Stats stats = cold.stats();
  if (stats.disk_hits != calls - 32) fail(ErrorCode::system, "some timed calls were no disk hits");

  for (const auto& [name, time] : medians.nanoseconds) {
    print_figure(
        name, time < 1000 ? fmt::format("{:.1f} ns", time) : fmt::format("{:.1f} us", time / 1000));
  }
  check_ratio(results, medians, "disk hit / round trip", kDiskHit, kRoundTrip, 4);
  for (const NvrtcComparison& comparison : comparisons) {
    check_ratio(results, medians, "disk hit / NVRTC, " + comparison.label(), comparison.hit(),
                comparison.baseline(), 0.01);
  }
}

}  // namespace jitkeep::bench
