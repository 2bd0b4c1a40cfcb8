// Measures this process's resident memory as the operating system counts it. Each scenario
// needs a fresh process.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <string_view>

#include "support/files/file.h"
#include "support/system/machine.h"
#include "workload.h"

namespace jitkeep::bench {
namespace {

ByteCount resident() { return resident_bytes(getpid()); }

/// Without the pages of libraries, of which Linux maps more or fewer as its page cache has them.
ByteCount resident_anonymous() { return status_size("RssAnon"); }

double percent(ByteCount part, ByteCount whole) {
  return 100 * static_cast<double>(part.value) / static_cast<double>(whole.value);
}

void check_unmapped(Results& results, std::string_view what) {
  const Bytes maps = read_file("/proc/self/maps").value();
  const bool mapped =
      std::ranges::any_of(std::array{"/libLLVM", "/libMLIR", "/librocksdb", "/libnvrtc"},
                          [&](const char* name) { return maps.find(name) != Bytes::npos; });
  results.check(what, mapped ? "yes" : "no", "no", !mapped);
}

void kernels(Results& results, std::int64_t count) {
  const TemporaryDirectory cache;
  const LayerInputs inputs(count + 1);
  const ByteCount at_start = resident();
  const Runtime runtime(config_for(cache));
  const auto function = runtime.jit("layer", layer);
  function(inputs.x(count + 1), inputs.w(), inputs.b());
  runtime.clear();

  const ByteCount before = resident();
  for (std::int64_t rows = 1; rows <= count; ++rows)
    function(inputs.x(rows), inputs.w(), inputs.b());
  const ByteCount growth = resident() - before;
  const Stats stats = runtime.stats();
  runtime.clear();
  const double returned = percent(before + growth - resident(), growth);
  const double reported = percent({stats.memory_bytes}, growth);

  print_figure("growth once, for the first call", format_size(before - at_start));
  print_figure(fmt::format("growth for {} kernels of layer", format_count(count)),
               format_size(growth));
  print_helpers(stats);
  results.check("growth for each kernel", format_size(growth / count), "at most 24 KiB",
                std::cmp_equal(stats.entries, count) && growth / count <= 24_KiB);
  results.check("memory_bytes / growth", fmt::format("{:.1f}%", reported), "75% to 125%",
                std::abs(reported - 100) <= 25);
  results.check("returned by clear / growth", fmt::format("{:.1f}%", returned), "at least 90%",
                returned >= 90);
  check_unmapped(results, "maps LLVM, MLIR or RocksDB");
}

void closures(Results& results, std::int64_t count) {
  const TemporaryDirectory cache;
  const Runtime runtime(config_for(cache));
  const LayerInputs inputs(8);
  const auto call_fresh_closures = [&](std::int64_t calls) {
    for (std::int64_t call = 0; call < calls; ++call) {
      const Array batch = inputs.w().copy();
      const auto closure = [&](const Tensor& x, const Tensor& b) {
        return layer(x, constant(batch), b);
      };
      runtime.jit("closure", closure)(inputs.x(1 + call % 8), inputs.b());
    }
  };
  call_fresh_closures(1000);
  const ByteCount before = resident();
  call_fresh_closures(count);
  const ByteCount growth = resident() - before;

  const Stats stats = runtime.stats();
  results.check(fmt::format("growth for {} fresh closures", format_count(count)),
                format_size(growth), "at most 256 KiB", growth <= 256_KiB);
  print_helpers(stats);
  results.check("compiles for their 8 shapes", format_count(stats.compiles), "8",
                stats.compiles == 8);
}

/// Every tenth source has an error.
void nvrtc(Results& results, std::int64_t count) {
  const TemporaryDirectory cache;
  Config config = config_for(cache);
  config.memory_limit = (2_MiB).value;
  const ByteCount before = resident();
  const ByteCount anonymous_before = resident_anonymous();
  const Runtime runtime(config);
  ByteCount peak;
  ByteCount anonymous_peak;
  std::uint64_t workers_at_peak = 0;
  for (std::int64_t number = 0; number < count; ++number) {
    const bool broken = number % 10 == 9;
    try {
      cuda::Program(runtime, {.code = saxpy_source(number) + (broken ? "broken" : "")})
          .compile("sm_90");
    } catch (const Error&) {
      if (!broken) throw;
    }
    peak = std::max(peak, resident() - before);
    anonymous_peak = std::max(anonymous_peak, resident_anonymous() - anonymous_before);
    workers_at_peak = std::max(workers_at_peak, runtime.stats().worker_bytes);
  }

  Stats stats = runtime.stats();
  stats.worker_bytes = workers_at_peak;
  results.check(fmt::format("peak growth for {} NVRTC kernels under 2 MiB", format_count(count)),
                format_size(peak), "at most 4 MiB", peak <= 4_MiB);
  results.check("of that, anonymous memory", format_size(anonymous_peak), "at most 2.5 MiB",
                anonymous_peak <= 2560_KiB);
  print_helpers(stats);
  print_figure("evictions", format_count(stats.evictions));
  results.check("compiles; failed ones",
                fmt::format("{}; {}", stats.compiles, stats.failed_compiles), "one in ten fails",
                std::cmp_equal(stats.failed_compiles, count / 10) &&
                    std::cmp_equal(stats.compiles, count - count / 10));
  check_unmapped(results, "maps NVRTC");
}

}  // namespace

void run(Results& results, std::span<char*> arguments) {
  const std::string_view scenario = arguments.size() == 3 ? arguments[1] : "";
  const auto count = static_cast<std::int64_t>(parse_count(arguments.back()).value_or(0));
  if (scenario == "kernels" && count > 0) {
    kernels(results, count);
  } else if (scenario == "closures" && count > 0) {
    closures(results, count);
  } else if (scenario != "nvrtc" || count == 0) {
    throw std::invalid_argument("usage: jitkeep-bench-memory kernels|closures|nvrtc COUNT");
  } else if (cuda_toolkit()) {
    nvrtc(results, count);
  }
}

}  // namespace jitkeep::bench
