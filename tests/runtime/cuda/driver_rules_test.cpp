// What CUDA's documents forbid or do not promise, and the double therefore enforces.
#include <array>
#include <bit>

#include <jitkeep/detail/foreign.h>

#include "helpers/environment.h"
#include "helpers/process.h"
#include "strict.h"
#include "support/threads/thread.h"

namespace jitkeep::test {
namespace {

TEST_F(Strict, ADeleterOfTheProgramsNeverRunsInACallback) {
  const OwnedStream stream;
  CUdeviceptr address = 0;
  JITKEEP_CU(cuMemAlloc, &address, 128);
  const std::size_t frees = counts().frees;
  {
    const Array borrowed =
        detail::owned_by(cuda::view(std::bit_cast<int*>(address), {32}),
                         {&x, [&](const void* /*owner*/) { JITKEEP_CU(cuMemFree, address); }});
    const CapturedGraph graph(
        stream, [&] { adder(runtime, 1).kernel("add").launch({.stream = stream}, borrowed); });
  }
  driver_double::run_callbacks();
  EXPECT_EQ(counts().frees, frees);
  cuda::synchronize();
  EXPECT_EQ(counts().frees, frees + 1);
}

TEST_F(Strict, WhatAThreadOfJitkeepsLetsGoOfWaitsForTheProgramsNextCall) {
  leave_an_idle_module();
  Array large = cuda::empty(DType::i32, {257 << 18U});
  start_background_thread("jitkeep-test", [&] {
    large = Array();
    runtime.clear();
  }).join();
  EXPECT_EQ(counts().modules, 1U);
  cuda::synchronize();
  EXPECT_EQ(counts().modules, 0U);
  EXPECT_LT(counts().bytes_in_use, 1U << 20U);
}

TEST_F(Strict, ASteadyLoopNeitherAllocatesNorLoadsWhateverTheSizeOfItsResults) {
  driver_double::find_kernels_with(nullptr);
  const auto spread = runtime.jit(
      "spread", [](const Tensor& v, std::int64_t rows) { return broadcast_to(v + 1, {rows, 32}); });
  const auto calls_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      for (const std::int64_t mebibytes : {260, 1, 300}) {
        spread(x, mebibytes << 13U);
        cuda::synchronize();
      }
    }
    return std::array{counts().allocations, counts().frees, counts().loads};
  };
  const auto settled = calls_after(3);
  EXPECT_EQ(calls_after(10), settled);
  runtime.clear();
  EXPECT_LT(counts().bytes_in_use, 1U << 20U);
}

TEST_F(Strict, APinOrAFinishedWarmUpHasLoadedItsFunction) {
  const Runtime cramped = make_runtime({.device_limit = 10 << 10U});
  const auto next = cramped.jit("next", [](const Tensor& v) { return v + 1; });
  const auto twice = cramped.jit("twice", [](const Tensor& v) { return v * 2; });
  const KernelPin pin = next.pin(x);
  EXPECT_EQ(counts().modules, 1U);
  twice.warm_up(x).wait();
  EXPECT_EQ(counts().modules, 2U);
  for (const cuda::Kernel& kernel : adders(cramped, 3)) kernel.launch({.grid = 0}, x);
  cramped.clear();
  EXPECT_EQ(counts().modules, 1U);
  const std::size_t loads = counts().loads;
  EXPECT_EQ(first_of(next(x)), 1);
  EXPECT_EQ(counts().loads, loads);
}

TEST_F(Strict, AnOldDriverLoadsNothingDuringACaptureButAPinServes) {
  driver_double::set_version(12020, /*loads_any_code=*/true);
  const std::vector<cuda::Kernel> kernels = adders(runtime, 2);
  const cuda::PinnedKernel pin = kernels[1].pin();
  const OwnedStream stream;
  const CapturedGraph graph(stream, [&] {
    EXPECT_THAT([&] { kernels[0].launch({.stream = stream}, x); },
                fails_with(ErrorCode::gpu_failed, "12.3", "pin it"));
    kernels[1].launch({.stream = stream}, x);
  });
  driver_double::set_version(CUDA_VERSION);
  graph.launch(nullptr);
  EXPECT_EQ(first_of(x), 2);
}

TEST_F(Strict, WorkThatNoEventCanFollowIsWaitedFor) {
  driver_double::refuse_event_records(true);
  adder(runtime, 1).kernel("add").launch({}, zeros());
  driver_double::refuse_event_records(false);
  EXPECT_EQ(counts().unfinished_work, 0U);
}

TEST_F(Strict, RelocatableCodeIsLinkedBeforeItIsLoaded) {
  driver_double::find_kernels_with(nullptr);
  const char* const code = R"(
    __device__ int count;
    template <class T> __global__ void fill(T* x) { *x = ++count; })";
  for (const char* option : {"-rdc=true", "-dlto", "-ewp"}) {
    const cuda::Program program(runtime, {.code = code, .options = {option, "-arch=compute_80"}});
    const std::size_t loads = counts().loads;
    for (int round = 0; round < 2; ++round) {
      program.kernel("fill<int>").launch({}, x);
      runtime.clear();
    }
    EXPECT_EQ(counts().loads, loads + 1) << "it keeps its variables, with " << option;
    EXPECT_THAT([&] { program.kernel("fill<int>").launch({}, 1.0F); },
                fails_with(ErrorCode::invalid_argument, "T* x"));
  }
  cuda::synchronize();
}

TEST_F(Strict, OfSeveralToolkitsItTakesOneThatTheDriverCanServe) {
  const std::filesystem::path packages = source_file("build/cuda");
  if (!exists(packages / "nvidia/cuda_nvrtc"))
    GTEST_SKIP() << "NVIDIA's wheels are missing; ./dev cuda-toolkit fetches them";
  const ScopedVariable path("PYTHONPATH", packages);
  const auto compiler = [] {
    return cuda::Program(Runtime(without_disk()), {.code = "__device__ int x;"})
        .compile("compute_80")
        .code;
  };
  driver_double::set_version(12040);
  EXPECT_THAT(compiler(), HasSubstr("release 12."));
  driver_double::set_version(CUDA_VERSION);
  if (CUDA_VERSION >= 13000) {
    EXPECT_THAT(compiler(), HasSubstr("release 13."));
  }
}

}  // namespace
}  // namespace jitkeep::test
