// What only a real driver can tell: a launch's cost, and the memory that modules take.
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <future>
#include <string>

#include "jit/nvrtc/library.h"
#include "support/fail.h"
#include "support/system/machine.h"
#include "support/time.h"
#include "workload.h"

namespace jitkeep::bench {
namespace {

template <class... Args>
auto from_driver(const char* name) {
  return reinterpret_cast<int (*)(Args...)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

/// Medians, in microseconds for each call. The two take turns, and the GPU is idle before each
/// turn.
std::array<double, 2> side_by_side(int calls, const auto& ours, const auto& baseline) {
  const auto time = [&](const auto& action) {
    cuda::synchronize();
    const Stopwatch watch;
    for (int call = 0; call < calls; ++call) action();
    return std::chrono::duration<double, std::micro>(watch.elapsed()).count() / calls;
  };
  std::array<std::vector<double>, 2> times;
  for (int turn = 0; turn < 31; ++turn) {
    times[0].push_back(time(ours));
    times[1].push_back(time(baseline));
  }
  return {median(times[0]), median(times[1])};
}

void warm_launch(Results& results, const Runtime& runtime) {
  const cuda::Kernel kernel = cuda::Program(runtime, {.code = saxpy_source(0)}).kernel("saxpy");
  const cuda::PinnedKernel pin = kernel.pin();
  const Array x = cuda::empty(DType::f32, {32});
  const float* address = cuda::data<float>(x);
  int length = 32;
  std::array<void*, 3> parameters{static_cast<void*>(&address), static_cast<void*>(&address),
                                  &length};
  using U = unsigned;
  const auto launch =
      from_driver<void*, U, U, U, U, U, U, U, void*, void**, void**>("cuLaunchKernel");
  // Few enough in a row that the driver's queue never fills.
  const auto [ours, raw] = side_by_side(
      200, [&] { kernel.launch({.block = 32}, x, x, length); },
      [&] { launch(pin.function(), 1, 1, 1, 32, 1, 1, 0, nullptr, parameters.data(), nullptr); });
  print_figure("Kernel::launch; cuLaunchKernel", fmt::format("{:.2f}; {:.2f} us", ours, raw));
  results.at_most("a warm launch, beside cuLaunchKernel", ours / raw, 1.1);
}

void disk_hit(Results& results, const Runtime& runtime, const CudaToolkit& toolkit) {
  const nvrtc::Library library(toolkit);
  const cuda::Source source{.code = saxpy_source(-1)};
  const std::string target = cuda::Program(runtime, source).compile().provenance.target;
  const auto fetch = [&] {
    const cuda::Program program(runtime, source);
    if (program.compile(target).provenance.origin == Origin::compiled)
      fail(ErrorCode::system, "a timed call was no hit");
    program.clear();
  };
  const auto [ours, theirs] = side_by_side(
      1, fetch, [&] { library.compile(source.name, source.code, {"-arch=" + target}, {}); });
  print_figure("the disk tier; NVRTC", fmt::format("{:.0f}; {:.0f} us", ours, theirs));
  results.at_most("a disk hit, beside NVRTC with its own cache warm", ours / theirs, 1);
}

struct Usage {
  static Usage now() {
    std::size_t unused = 0;
    std::size_t total = 0;
    cuda::synchronize();
    from_driver<std::size_t*, std::size_t*>("cuMemGetInfo_v2")(&unused, &total);
    return {.host = resident_bytes(getpid()), .device = {total - unused}};
  }

  ByteCount host;
  ByteCount device;
};

void compile_ahead(const Runtime& runtime, std::int64_t count) {
  const std::string target =
      cuda::Program(runtime, {.code = saxpy_source(0)}).compile().provenance.target;
  std::atomic<std::int64_t> last = 0;
  std::vector<std::future<void>> threads(usable_cores());
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (std::int64_t number = 0; (number = ++last) <= count;)
        cuda::Program(runtime, {.code = saxpy_source(number)}).compile(target);
    });
  }
  for (std::future<void>& thread : threads) thread.get();
  runtime.clear();
}

/// The most that the process and the GPU grow by while each module is launched once.
Usage growth_for(const Runtime& runtime, std::int64_t count) {
  const Array x = cuda::empty(DType::f32, {32});
  const Usage before = Usage::now();
  Usage most = before;
  for (std::int64_t number = 1; number <= count; ++number) {
    cuda::Program(runtime, {.code = saxpy_source(number)}).kernel("saxpy").launch({}, x, x, 1);
    if (number % 100 != 0 && number != count) continue;
    const Usage now = Usage::now();
    most = {.host = std::max(most.host, now.host), .device = std::max(most.device, now.device)};
  }
  return {.host = most.host - before.host, .device = most.device - before.device};
}

void modules(Results& results, const Runtime& runtime, std::int64_t count) {
  const auto share = [](ByteCount part, std::uint64_t whole) {
    return static_cast<double>(part.value) / static_cast<double>(whole);
  };
  compile_ahead(runtime, count);
  constexpr Usage kLimits{.host = 64_MiB, .device = 16_MiB};
  runtime.configure({.memory_limit = kLimits.host.value, .device_limit = kLimits.device.value});
  const Usage bounded = growth_for(runtime, count);
  fmt::print("{} modules:\n", format_count(count));
  results.at_most("host memory under 64 MiB, of that limit",
                  share(bounded.host, kLimits.host.value), 1.25);
  results.at_most("device memory under 16 MiB, of that limit",
                  share(bounded.device, kLimits.device.value), 1.25);

  runtime.clear();
  runtime.configure({.memory_limit = kUnlimited, .device_limit = kUnlimited});
  const Usage all = growth_for(runtime, count);
  const Stats stats = runtime.stats();
  print_figure("with no limit: host; device",
               format_size(all.host) + "; " + format_size(all.device));
  results.at_most("host memory, of our account", share(all.host, stats.memory_bytes), 1.25);
  results.at_most("device memory, of our account", share(all.device, stats.device_bytes), 1.25);
  print_helpers(stats);
}

}  // namespace

void run(Results& results, std::span<char*> arguments) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // A run that is cut off still has its first figures.
  const TemporaryDirectory nvrtc_cache;
  setenv("CUDA_CACHE_PATH", nvrtc_cache.path().c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  const std::optional<CudaToolkit> toolkit = cuda_toolkit();
  if (!toolkit || cuda::device_count() == 0)
    fail(ErrorCode::no_gpu, "this benchmark needs a GPU and a CUDA toolkit");
  const TemporaryDirectory cache;
  const Runtime runtime(config_for(cache));
  warm_launch(results, runtime);
  modules(results, runtime, arguments.size() > 1 ? std::stoll(arguments[1]) : 10'000);
  disk_hit(results, runtime, *toolkit);  // Last, as it loads NVRTC into this process.
}

}  // namespace jitkeep::bench
