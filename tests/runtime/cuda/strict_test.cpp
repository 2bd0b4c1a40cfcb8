// What only the double can show: when exactly jitkeep calls the driver, and a device that is full.
#include "strict.h"

#include <array>
#include <optional>
#include <thread>

#include <jitkeep/detail/foreign.h>

#include "emulation/host_builds.h"
#include "helpers/environment.h"
#include "runtime/cuda/driver/pending_work.h"

namespace jitkeep::test {
namespace {

std::optional<HostBuilds> host_builds;

/// So that NVRTC sees every generated kernel for both, whichever device a test used.
void compile_for_the_other_architecture(const HostBuilds& builds) {
  const Runtime compiler(without_disk());
  for (const auto& [code, compiled_for] : builds.generated()) {
    for (const char* architecture : {"sm_80", "sm_90"}) {
      if (compiled_for.contains(architecture)) continue;
      const cuda::Program program(compiler, {.code = code, .options = {"--fmad=false"}});
      EXPECT_THAT(program.compile(architecture).kernels, testing::Not(testing::IsEmpty()));
    }
  }
}

}  // namespace

void start_using_driver(const std::filesystem::path& cache) {
  host_builds.emplace(cache);
  driver_double::find_kernels_with(
      [](auto cubin, const auto& symbol) { return host_builds->kernel(cubin, symbol); });
}

std::vector<std::string> stop_using_driver() {
  driver_double::find_kernels_with(nullptr);
  driver_double::run_callbacks();
  cuda::synchronize();
  compile_for_the_other_architecture(*host_builds);
  host_builds.reset();
  driver_double::set_memory(std::size_t{16} << 30U);
  return driver_double::take_complaints();
}

namespace {

TEST_F(Strict, TheDoubleComplainsOfWhatJitkeepMustNeverDo) {
  const std::string cubin = adder(runtime, 1).compile().code;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  JITKEEP_CU(cuModuleLoadData, &module, cubin.data());
  JITKEEP_CU(cuModuleGetFunction, &function, module, "_Z3addPi");
  const int* address = cuda::data<int>(x);
  std::array<void*, 1> parameters{static_cast<void*>(&address)};
  const OwnedStream stream;
  const auto launch = [&] {
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters.data(), nullptr);
  };

  launch();
  cuModuleUnload(module);
  cuda::synchronize(stream);
  CUcontext other = create_context();
  launch();
  cuCtxDestroy(other);
  {
    const CapturedGraph graph(stream, [&] {
      cuModuleUnload(module);
      launch();
    });
    cuModuleUnload(module);
  }
  cuModuleUnload(module);
  launch();
  EXPECT_THAT(driver_double::take_complaints(),
              ElementsAre(HasSubstr("unfinished work"), HasSubstr("wrong context"),
                          HasSubstr("being captured"), HasSubstr("a graph holds it"),
                          HasSubstr("after its end")));
}

TEST_F(Strict, TheEmulationSeesABarrierThatSomeThreadsMiss) {
  cuda::Program(runtime, {.code = "__global__ void k() { if (threadIdx.x < 5) __syncthreads(); }"})
      .kernel("k")
      .launch({.block = 64});
  EXPECT_THAT([] { cuda::synchronize(); }, fails_with(ErrorCode::gpu_failed));
  EXPECT_THAT(driver_double::take_complaints(), ElementsAre(HasSubstr("barrier")));
}

TEST_F(Strict, AModuleIsUnloadedOnlyAfterItsLaunchesOnEveryStream) {
  const OwnedStream first;
  const OwnedStream second;
  const cuda::Kernel kernel = adder(runtime, 1).kernel("add");
  kernel.launch({.stream = first}, x);
  kernel.launch({.stream = second}, zeros());
  cuda::synchronize(first);
  runtime.clear();
  EXPECT_EQ(counts().modules, 1U);
  EXPECT_EQ(counts().unfinished_work, 1U) << "clear does not wait";
  cuda::synchronize(second);
  runtime.clear();
  EXPECT_EQ(counts().modules, 0U);
}

TEST_F(Strict, LaunchesAndArraysMayOutliveTheirRuntime) {
  adder(make_runtime(), 5).kernel("add").launch({}, x);
  EXPECT_EQ(first_of(x), 5);
}

TEST_F(Strict, UnloadsComeInBatchesAndNeverWithALaunchOfLoadedCode) {
  const Runtime cramped = make_runtime({.device_limit = 100 << 10U});
  const driver_double::Counts start = counts();
  std::size_t batches = 0;
  for (const cuda::Kernel& kernel : adders(cramped, 40)) {
    const std::size_t before = counts().unloads;
    kernel.launch({}, x);
    cuda::synchronize();
    const std::size_t after = counts().unloads;
    batches += after > before ? 1 : 0;
    for (int again = 0; again < 20; ++again) kernel.launch({}, x);
    cuda::synchronize();
    EXPECT_EQ(counts().unloads, after);
  }
  EXPECT_GT(batches, 0U);
  EXPECT_GE(counts().unloads - start.unloads, 3 * batches);
  EXPECT_LE(counts().events - start.events, 21U) << "events are reused";
}

TEST_F(Strict, AModuleGoesWithItsEntryOnTheHost) {
  const Runtime cramped = make_runtime({.max_entries = 2});
  for (const cuda::Kernel& kernel : adders(cramped, 20)) {
    kernel.launch({}, x);
    cuda::synchronize();
  }
  EXPECT_EQ(cramped.stats().device_entries, 2U);
  EXPECT_LT(counts().modules, 5U);
}

TEST_F(Strict, NothingIsUnloadedDuringACaptureOnABlockingStreamThatJitkeepNeverUsed) {
  leave_an_idle_module();
  const OwnedStream stream(CU_STREAM_DEFAULT);
  const CapturedGraph graph(stream, [&] { runtime.clear(); });
  EXPECT_EQ(counts().modules, 1U);
  runtime.clear();
  EXPECT_EQ(counts().modules, 0U);
}

TEST_F(Strict, NorDuringOneOnTheThreadsStreamOrUnderADeferral) {
  leave_an_idle_module();
  const OwnedStream stream;
  const CapturedGraph scoped(stream, [&] {
    const cuda::StreamScope scope(stream);
    runtime.clear();
    make_runtime().clear();
    EXPECT_THAT([&] { first_of(x); }, fails_with(ErrorCode::invalid_argument, "captured"));
  });
  const CapturedGraph deferred(stream, [&] {
    const cuda::DeferUnloads not_now;
    runtime.clear();
  });
  EXPECT_EQ(counts().modules, 1U);
}

TEST_F(Strict, AGraphHoldsItsModuleAndArraysUntilItsLastLaunchHasFinished) {
  leave_an_idle_module();
  std::optional<OwnedStream> captured_on(std::in_place);
  std::optional<CapturedGraph> graph(std::in_place, *captured_on, [&] {
    adder(runtime, 2).kernel("add").launch({.stream = *captured_on}, zeros());
    adder(runtime, 3).kernel("add").pin(*captured_on);
    std::jthread([&] { runtime.clear(); }).join();
    EXPECT_EQ(counts().modules, 3U);
  });
  captured_on.reset();
  graph->launch(nullptr);
  graph.reset();
  runtime.clear();
  EXPECT_EQ(counts().modules, 2U);
  cuda::synchronize();
  runtime.clear();
  EXPECT_EQ(counts().modules, 2U) << "the driver has not told of the graph's end yet";
  driver_double::run_callbacks();
  x = Array();
  runtime.clear();
  EXPECT_EQ(counts().modules, 0U);
  EXPECT_EQ(runtime.stats().device_array_bytes, 0U);
}

TEST_F(Strict, AFullDeviceEvictsAndTriesOnceMore) {
  const std::vector<cuda::Kernel> kernels = adders(runtime, 3);
  kernels[0].launch({}, x);
  kernels[1].launch({}, x);
  driver_double::set_memory(counts().bytes_in_use);
  const std::size_t failed = counts().failed_loads;
  const cuda::PinnedKernel pin = kernels[2].pin();
  EXPECT_EQ(counts().failed_loads, failed + 1);
  EXPECT_EQ(counts().modules, 1U);

  driver_double::set_memory(counts().bytes_in_use);
  EXPECT_THAT([&] { kernels[0].launch({}, x); },
              fails_with(ErrorCode::gpu_out_of_memory, "add in kernel.cu"));
  EXPECT_EQ(counts().failed_loads, failed + 3);
  kernels[2].launch({}, x);
  EXPECT_EQ(first_of(x), 6);
}

TEST_F(Strict, ResultsReuseMemoryAndAFullDeviceWaitsForEarlierWork) {
  const auto next = runtime.jit("next", [](const Tensor& v) { return v + 1; });
  x = next(x);
  driver_double::set_memory(counts().bytes_in_use + 2048);
  for (int step = 1; step < 100; ++step) x = next(x);
  EXPECT_EQ(first_of(x), 100);
  const std::size_t allocations = counts().allocations;
  for (int step = 0; step < 20; ++step) EXPECT_EQ(first_of(next(x)), 101);
  EXPECT_LE(counts().allocations, allocations + 1);
}

TEST_F(Strict, ALargeArrayIsFreedAsSoonAsItsWorkHasFinished) {
  const std::size_t before = counts().bytes_in_use;
  adder(runtime, 1).kernel("add").launch({}, cuda::empty(DType::i32, {257 << 18U}));
  EXPECT_GT(counts().bytes_in_use, before + (256 << 20U));
  cuda::synchronize();
  EXPECT_LT(counts().bytes_in_use, before + (1 << 20U));

  Array large = cuda::empty(DType::i32, {300 << 18U});
  adder(runtime, 1).kernel("add").launch({}, large);
  JITKEEP_CU(cuCtxSynchronize);
  large = Array();
  EXPECT_LT(counts().bytes_in_use, before + (1 << 20U)) << "with no further call of jitkeep";
}

/// As a consumer by DLPack may: it queues a read on a stream of its own, and drops the array.
void read_later(const Array& array, int& value, CUstream stream) {
  const std::shared_ptr<const void> exported = detail::export_from_gpu(array);
  JITKEEP_CU(cuMemcpyDtoHAsync, &value, reinterpret_cast<CUdeviceptr>(cuda::data<int>(array)),
             sizeof value, stream);
}

TEST_F(Strict, ExportedMemoryIsReusedOnlyAfterTheConsumersWorkAndInBatches) {
  const OwnedStream consumer;
  std::array<int, 200> seen{};
  const std::size_t allocations = counts().allocations;
  for (int i = 0; i < std::ssize(seen); ++i)
    read_later(cuda::to_device(Array::scalar(i)), seen.at(i), consumer);
  EXPECT_GT(counts().unfinished_work, 0U) << "not every drop waits";
  EXPECT_LE(counts().allocations - allocations, 32U);

  x = Array();
  runtime.clear();
  EXPECT_EQ(runtime.stats().device_array_bytes, 0U);
  EXPECT_THAT(seen, testing::ElementsAreArray(counting<int>({200}).to_vector<int>()));
}

TEST_F(Strict, ExportedMemoryWaitsOutACaptureAndServesAFullDevice) {
  const OwnedStream consumer;
  const OwnedStream captured(CU_STREAM_DEFAULT);
  Array large = cuda::empty(DType::i32, {16 << 20U});
  int value = 0;
  read_later(large, value, consumer);
  const CapturedGraph graph(captured, [&] { large = Array(); });
  EXPECT_EQ(counts().unfinished_work, 1U);

  driver_double::set_memory(counts().bytes_in_use);
  EXPECT_EQ(cuda::empty(DType::i32, {16 << 20U}).size(), 16U << 20U);
  EXPECT_EQ(counts().unfinished_work, 0U);
}

TEST_F(Strict, BorrowedMemoryThatWasExportedGoesBackOnlyAfterTheConsumersWork) {
  const OwnedStream consumer;
  int value = -1;
  std::optional<int> at_release;
  read_later(detail::owned_by(cuda::view(cuda::data<int>(x), {32}),
                              {&x, [&](const void* /*owner*/) { at_release = value; }}),
             value, consumer);
  runtime.clear();
  EXPECT_EQ(at_release, 0);
}

TEST_F(Strict, AProgramKeepsAModuleLoadedOnlyIfThatHasVariables) {
  const std::array<std::pair<const char*, std::size_t>, 6> modules_kept{{
      {"__device__ int v; __global__ void k(int* x) { *x = ++v; }", 1},
      {"__constant__ int v[2]; __global__ void k(int* x) { *x = v[1]; }", 1},
      {"__managed__ int v; __global__ void k(int* x) { *x = ++v; }", 1},
      {"namespace { __device__ int v; } __global__ void k(int* x) { *x = ++v; }", 1},
      {"__global__ void k(int* x) { static int v; *x = ++v; }", 1},
      {"__global__ void k(int* x) { __shared__ int v[2]; v[*x] = 1; *x = v[1] + \"ab\"[*x]; }", 0},
  }};
  for (const auto& [code, kept] : modules_kept) {
    {
      const cuda::Program program(runtime, {.code = code});
      program.kernel("k").launch({.grid = 0}, x);
      program.clear();
      runtime.clear();
      EXPECT_EQ(counts().modules, kept) << code;
      EXPECT_EQ(runtime.stats().device_bytes > 0, kept > 0) << "it stays charged";
    }
    runtime.clear();
    EXPECT_EQ(counts().modules + runtime.stats().device_bytes, 0U) << code;
  }
}

TEST_F(Strict, ADriverThatIsOlderThanNvrtcIsNamedAsTheCause) {
  driver_double::set_version(11080);
  EXPECT_THAT([&] { adder(runtime, 1).kernel("add").launch({}, x); },
              fails_with(ErrorCode::gpu_failed, "CUDA 11.8", "JITKEEP_CUDA_DIR"));
  driver_double::set_version(CUDA_VERSION);
}

TEST_F(Strict, TheHostWaitsRatherThanRunFarAheadOfItsOwnStream) {
  const OwnedStream ours;
  const OwnedStream other;
  gpu::PendingWork pending;
  for (int round = 0; round < 10; ++round) {
    pending.limit_run_ahead(ours);
    for (CUstream stream : {CUstream{ours}, CUstream{other}}) {
      adder(runtime, 1).kernel("add").launch({.stream = stream}, x);
      pending.add(stream, {}, 100_MiB);
    }
  }
  EXPECT_EQ(counts().unfinished_work, 3U + 10U);
}

TEST_F(Strict, AHostCaptureIsCopiedOnceForEachDeviceAndAgainAfterAReset) {
  const Array weights = counting<int>({32});
  const auto dot = runtime.jit("dot", [&](const Tensor& v) { return sum(v + constant(weights)); });
  for (int round = 0; round < 2; ++round) {
    for (const int device : {0, 1}) {
      const Array ones = cuda::to_device(Array::copy_of(std::vector(32, 1), {32}), device);
      EXPECT_EQ(dot(ones).item<std::int64_t>(), 32 + 496);
      const std::size_t allocations = counts().allocations;
      EXPECT_EQ(dot(ones).device(), device);
      EXPECT_EQ(counts().allocations, allocations);
    }
    JITKEEP_CU(cuDevicePrimaryCtxReset, 1);
  }
  EXPECT_EQ(runtime.stats().compiles, 2U) << "one for each architecture";
}

TEST_F(Strict, ArraysOfTwoDevicesAreAnErrorAndTheThreadKeepsItsContext) {
  CUcontext before = nullptr;
  CUcontext after = nullptr;
  JITKEEP_CU(cuCtxGetCurrent, &before);
  const Array elsewhere = cuda::to_device(x, 1);
  EXPECT_THAT([&] { runtime.jit("add", add)(x, elsewhere); },
              fails_with(ErrorCode::invalid_argument, "GPU 0 and GPU 1"));
  EXPECT_THAT(
      [&] {
        MlirModule(runtime, {.code = "func.func @f(%x: tensor<?xi32>) { return }"}).function()(x);
      },
      fails_with(ErrorCode::invalid_argument, "on the host"));
  adder(runtime, 1).kernel("add").launch({}, elsewhere);
  cuda::synchronize(nullptr, 1);
  EXPECT_EQ(counts().unfinished_work, 0U);
  JITKEEP_CU(cuCtxGetCurrent, &after);
  EXPECT_EQ(after, before);
}

TEST_F(Strict, TheDeviceLimitCanBeAShareOfTheDevice) {
  const ScopedVariable limit("JITKEEP_DEVICE_LIMIT", "25%");
  EXPECT_EQ(make_runtime().stats().device_limit, std::uint64_t{4} << 30U);
  runtime.configure({.device_limit_percent = 50});
  EXPECT_EQ(runtime.stats().device_limit, std::uint64_t{8} << 30U);
}

}  // namespace
}  // namespace jitkeep::test
