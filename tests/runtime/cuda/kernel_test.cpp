// Kernels from source: launches, pins, contexts and limits.
#include <array>
#include <optional>
#include <thread>

#include "fixture.h"

namespace jitkeep::test {
namespace {

using Kernels = Gpu;

constexpr const char* kSource = R"(
extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
namespace grid {
__global__ void number(int* out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int i = (block * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[i] = i;
}
__device__ double table[3];
}
struct Line { char sign; double slope; short offset; };
__global__ void apply(Line line, bool twice, double* x) {
  *x = (twice ? 2 : 1) * (line.sign * line.slope * *x + line.offset);
}
template <class T, int N> __global__ void scale(T* x) { x[threadIdx.x] *= N; }
__device__ int counter;
)";

/// They are of the whole process, where an earlier test may have destroyed a context.
std::uint64_t module_bytes_after_clearing(const Runtime& runtime) {
  runtime.clear();
  return runtime.stats().module_bytes;
}

TEST_F(Kernels, TakeArraysPointersNumbersAndStructs) {
  const Runtime runtime = make_runtime();
  const cuda::Program program(runtime, {.code = kSource});
  const Array x = cuda::to_device(counting({5}));
  const Array y = x.copy();
  program.kernel("saxpy").launch({.grid = 2, .block = 4}, 2.0F, x, cuda::data<float>(y), 5);
  EXPECT_THAT(floats(y), ElementsAre(0, 3, 6, 9, 12));

  struct Line {
    char sign;
    double slope;
    short offset;
  };
  const Array point = cuda::to_device(Array::scalar(3.0));
  program.kernel("apply").launch({.cooperative = true}, Line{-1, 0.5, 10}, true, point);
  EXPECT_EQ(point.item<double>(), 17);

  const Array numbers = cuda::empty(DType::i32, {144});
  program.kernel("grid::number")
      .launch({.grid = {2, 3, 2}, .block = {4, 3}, .shared_bytes = 60'000}, numbers);
  program.kernel("grid::number").launch({.grid = 0}, numbers);
  EXPECT_EQ(numbers.to_vector<int>(), counting<int>({144}).to_vector<int>());
  EXPECT_EQ(runtime.stats().compiles, 1U);
  EXPECT_EQ(runtime.stats().device_entries, 1U);
}

TEST_F(Kernels, TemplatesAreFoundByTheirStoredLoweredNames) {
  const cuda::Source source{.code = kSource,
                            .name_expressions = {"scale<int, 2>", "scale<int, 1 + 2>"}};
  const Array x = cuda::to_device(Array::scalar(1));
  for (const unsigned compiles : {2U, 0U}) {
    const Runtime runtime = make_runtime();
    for (const char* name : {"scale<int, 2>", "scale<int, 1 + 2>", "scale<int, 5>"}) {
      cuda::Program(runtime, source).kernel(name).launch({}, x);
    }
    EXPECT_EQ(runtime.stats().compiles, compiles) << "the listed ones share a module";
  }
  EXPECT_EQ(x.item<int>(), 900);
}

TEST_F(Kernels, AMistakeInALaunchIsAnErrorThatNamesIt) {
  const cuda::Program program(make_runtime(), {.name = "math.cu", .code = kSource});
  const cuda::Kernel saxpy = program.kernel("saxpy");
  const Array x = cuda::to_device(counting({1}));
  const auto refused = [](const auto&... words) {
    return fails_with(ErrorCode::invalid_argument, words...);
  };
  EXPECT_THAT([&] { saxpy.launch({}, 2.0F, x, x); },
              refused("saxpy in math.cu", "4 arguments, not 3"));
  EXPECT_THAT([&] { saxpy.launch({}, 2.0, x, x, 1); },
              refused("argument 0 must have 4 bytes, not 8"));
  EXPECT_THAT([&] { saxpy.launch({}, 2.0F, counting({1}), x, 1); },
              refused("argument 1 is on the host"));
  EXPECT_THAT([&] { saxpy.launch({.grid = -1}, 2.0F, x, x, 1); }, refused("grid cannot be -1"));
  EXPECT_THAT([&] { saxpy.launch({.shared_bytes = 1U << 30U}, 2.0F, x, x, 1); },
              refused("shared memory"));
  EXPECT_THAT([&] { program.kernel("saxpi").launch({}); }, refused("the nearest is saxpy"));
  EXPECT_THAT([&] { saxpy.launch({.block = 2048}, 2.0F, x, x, 1); },
              fails_with(ErrorCode::gpu_failed, "cuLaunchKernel"));
  saxpy.launch({}, 2.0F, cuda::to_device(Array::scalar(4.0F)), x, 1);
  EXPECT_EQ(x.item<float>(), 8);
}

TEST_F(Kernels, ARawFunctionLastsAsLongAsItsPinAndItsLaunchesLonger) {
  const Runtime runtime = make_runtime();
  const Array x = zeros();
  const OwnedStream stream;
  const std::uint64_t before = module_bytes_after_clearing(runtime);
  {
    const cuda::PinnedKernel pin = adder(runtime, 7).kernel("add").pin();
    runtime.clear();
    const int* address = cuda::data<int>(x);
    std::array<void*, 1> parameters{static_cast<void*>(&address)};
    JITKEEP_CU(cuLaunchKernel, pin.function(), 1, 1, 1, 32, 1, 1, 0, stream, parameters.data(),
               nullptr);
  }
  EXPECT_EQ(module_bytes_after_clearing(runtime), before);
  cuda::synchronize(stream);
  EXPECT_EQ(first_of(x), 7);
}

TEST_F(Kernels, APinServesAThreadWithNoContextAndDisturbsNoCapture) {
  const cuda::Kernel kernel = adder(make_runtime(), 7).kernel("add");
  const Array x = zeros();
  std::jthread([&] {
    const cuda::PinnedKernel pin = kernel.pin();
    const int* address = cuda::data<int>(x);
    std::array<void*, 1> parameters{static_cast<void*>(&address)};
    JITKEEP_CU(cuLaunchKernel, pin.function(), 1, 1, 1, 32, 1, 1, 0, nullptr, parameters.data(),
               nullptr);
  }).join();
  EXPECT_EQ(first_of(x), 7);
  const OwnedStream blocking(CU_STREAM_DEFAULT);
  const CapturedGraph graph(blocking, [&] { EXPECT_NE(kernel.pin().function(), nullptr); });
}

TEST_F(Kernels, ReadingAViewWaitsForALaunchOnAnotherStream) {
  const Array owner = zeros();
  const Array view = cuda::view(cuda::data<int>(owner), {32});
  const OwnedStream stream;
  adder(make_runtime(), 7).kernel("add").launch({.stream = stream}, view);
  EXPECT_EQ(first_of(view), 7);
}

TEST_F(Kernels, AVariableKeepsItsValueUnderAPin) {
  const Runtime runtime = make_runtime({.disk_limit = 0});
  const cuda::Source source{.code = kSource, .name_expressions = {"&grid::table"}};
  const cuda::PinnedKernel pin = cuda::Program(runtime, source).kernel("saxpy").pin();
  const int answer = 42;
  JITKEEP_CU(cuMemcpyHtoDAsync, reinterpret_cast<CUdeviceptr>(pin.variable("counter").address),
             &answer, sizeof answer, nullptr);
  runtime.clear();

  const cuda::PinnedKernel again = cuda::Program(runtime, source).kernel("apply").pin();
  EXPECT_EQ(again.module(), pin.module());
  EXPECT_EQ(runtime.stats().compiles, 1U);
  EXPECT_EQ(cuda::view(static_cast<int*>(again.variable("counter").address), {}).item<int>(),
            answer);
  EXPECT_EQ(again.variable("grid::table").size, 3 * sizeof(double));
  EXPECT_THAT([&] { pin.variable("absent"); }, fails_with(ErrorCode::invalid_argument, "absent"));
}

TEST_F(Kernels, VariablesLastAsLongAsTheirProgramWhateverIsEvicted) {
  const Runtime runtime = make_runtime({.max_entries = 1, .device_limit = 10 << 10U});
  const cuda::Source source{.code = kSource};
  const auto counter_of = [](const cuda::Program& program) {
    const cuda::PinnedKernel pin = program.kernel("saxpy").pin();
    return static_cast<int*>(pin.variable("counter").address);
  };
  std::optional<cuda::Program> program(std::in_place, runtime, source);
  adder(runtime, 42).kernel("add").launch({}, counter_of(*program));
  const int written = cuda::view(counter_of(*program), {}).item<int>();

  const Array x = zeros();
  for (const cuda::Kernel& kernel : adders(runtime, 4)) kernel.launch({}, x);
  cuda::synchronize();
  runtime.clear();
  EXPECT_EQ(cuda::view(counter_of(*program), {}).item<int>(), written);

  program.emplace(runtime, source);
  EXPECT_EQ(cuda::view(counter_of(*program), {}).item<int>(), written - 42)
      << "a later program starts afresh, though the earlier module was not yet unloaded";
}

TEST_F(Kernels, AnArgumentOfAnotherTypeIsRefusedWhereverTheKernelCameFrom) {
  const Array f32 = cuda::to_device(counting({4}));
  const Array f64 = cuda::to_device(counting<double>({4}));
  const Array strided = cuda::view(cuda::data<float>(f32), {2}, {2});
  const auto refused = [](const auto&... words) {
    return fails_with(ErrorCode::invalid_argument, words...);
  };
  for (const unsigned compiles : {2U, 0U}) {
    const Runtime runtime = make_runtime();
    const cuda::Program program(runtime, {.code = kSource});
    const cuda::Kernel saxpy = program.kernel("saxpy");
    EXPECT_THAT([&] { saxpy.launch({}, 2, f32, f32, 1); },
                refused("argument 0 cannot be a number of i32", "`float a`"));
    EXPECT_THAT([&] { saxpy.launch({}, 2.0F, f32, f32, 1.0F); }, refused("f32", "`int n`"));
    EXPECT_THAT([&] { saxpy.launch({}, 2.0F, f64, f32, 1); },
                refused("an array of f64", "`const float* x`"));
    EXPECT_THAT([&] { saxpy.launch({}, 2.0F, f32, strided, 1); }, refused("strided", "`float* y`"));
    EXPECT_THAT([&] { saxpy.launch({}, 2.0F, cuda::data<double>(f64), f32, 1); },
                refused("a pointer to f64"));
    EXPECT_THAT([&] { saxpy.launch({}, 2.0F, 1.0, f32, 1); }, refused("a number of f64"));
    EXPECT_THAT([&] { program.kernel("scale<double, 2>").launch({}, f32); },
                refused("`T* x`, of type `double*`"));
    EXPECT_EQ(runtime.stats().compiles, compiles);
  }

  enum class Count : unsigned { one = 1 };
  const cuda::Kernel saxpy = cuda::Program(make_runtime(), {.code = kSource}).kernel("saxpy");
  // NOLINTNEXTLINE(misc-const-correctness): the kernel writes through it.
  void* const untyped = cuda::data<float>(f32) + 1;
  saxpy.launch({}, 2.0F, untyped, reinterpret_cast<CUdeviceptr>(cuda::data<float>(f32)), 1U);
  saxpy.launch({}, 3.0F, untyped, cuda::data<float>(strided), Count::one);
  saxpy.launch({}, 4.0F, nullptr, f32, 0);
  EXPECT_THAT(floats(f32), ElementsAre(5, 1, 2, 3));
}

TEST_F(Kernels, EachContextHasOneHandleOfItsOwn) {
  const Runtime runtime = make_runtime();
  const cuda::Kernel kernel = adder(runtime, 1).kernel("add");
  const cuda::PinnedKernel in_primary = kernel.pin();
  const Array of_primary = zeros();
  EXPECT_EQ(adder(make_runtime(), 1).kernel("add").pin().function(), in_primary.function());

  for (int round = 0; round < 2; ++round) {
    CUcontext context = create_context();
    const Array x = zeros();
    kernel.launch({.block = 32}, x);
    EXPECT_EQ(first_of(x), 1);
    EXPECT_NE(kernel.pin().function(), in_primary.function());
    EXPECT_THAT([&] { kernel.launch({}, of_primary); },
                fails_with(ErrorCode::invalid_argument, "another context"));
    JITKEEP_CU(cuCtxDestroy, context);
    runtime.clear();
  }
  EXPECT_EQ(runtime.stats().compiles, 1U);
}

TEST_F(Kernels, AreLoadedAgainAfterAReset) {
  const Runtime runtime = make_runtime();
  const cuda::Kernel kernel = adder(runtime, 3).kernel("add");
  Array old = zeros();
  kernel.launch({.block = 32}, old);
  for (const bool restarted_by_the_program : {false, true}) {
    const std::uint64_t loads = runtime.stats().module_loads;
    JITKEEP_CU(cuDevicePrimaryCtxReset, 0);
    if (restarted_by_the_program) make_primary_current();
    const Array x = zeros();
    kernel.launch({.block = 32}, x);
    EXPECT_EQ(first_of(x), 3);
    EXPECT_EQ(runtime.stats().module_loads, loads + 1);
    EXPECT_EQ(runtime.stats().device_entries, 1U);
    EXPECT_THAT([&] { first_of(old); }, fails_with(ErrorCode::invalid_argument, "reset"));
    old = x;
  }
  EXPECT_EQ(runtime.stats().compiles, 1U);
}

TEST_F(Kernels, LoadedCodeStaysUnderTheDeviceLimitAndApartFromTheHosts) {
  constexpr std::uint64_t kLimit = 40 << 10U;
  const Runtime runtime = make_runtime({.device_limit = kLimit});
  const Array x = zeros();
  const std::uint64_t before = module_bytes_after_clearing(runtime);
  for (const cuda::Kernel& kernel : adders(runtime, 24)) {
    kernel.launch({.block = 32}, x);
    cuda::synchronize();
    EXPECT_LE(runtime.stats().module_bytes, before + kLimit);
  }
  EXPECT_EQ(first_of(x), 24 * 25 / 2);
  const Stats stats = runtime.stats();
  EXPECT_EQ(stats.entries, 24U);
  EXPECT_EQ(stats.evictions, 0U);
  EXPECT_EQ(stats.device_entries + stats.device_evictions, 24U);
  EXPECT_THAT(stats.device_bytes, testing::AllOf(testing::Gt(kLimit / 2), testing::Le(kLimit)));
  EXPECT_EQ(module_bytes_after_clearing(runtime), before);
  EXPECT_EQ(runtime.stats().device_bytes, 0U);
}

TEST_F(Kernels, FollowADeviceLimitAndAPolicyThatChange) {
  const Runtime runtime = make_runtime({});
  const Array x = zeros();
  const std::vector<cuda::Kernel> kernels = adders(runtime, 4);
  for (const cuda::Kernel& kernel : kernels) kernel.launch({.block = 32}, x);
  runtime.configure({.device_limit = runtime.stats().device_bytes * 5 / 8, .policy = "sieve"});
  EXPECT_EQ(runtime.stats().device_entries, 2U);
  for (const cuda::Kernel& kernel : kernels) kernel.launch({.block = 32}, x);
  EXPECT_EQ(first_of(x), 2 * (1 + 2 + 3 + 4));
  EXPECT_LE(runtime.stats().device_entries, 2U);
}

TEST_F(Kernels, ThreadsLaunchWhileOthersEvictAndClear) {
  const Runtime runtime = make_runtime({.max_entries = 3, .device_limit = 10 << 10U});
  const std::vector<cuda::Kernel> kernels = adders(runtime, 6);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      // Half of them have no context, and use the legacy stream.
      std::optional<OwnedStream> stream;
      if (thread % 2 == 0) make_primary_current();
      const cuda::StreamScope scope(thread % 2 == 0 ? CUstream{stream.emplace()} : nullptr);
      const Array x = zeros();
      for (int round = 1; round <= 10; ++round) {
        for (const cuda::Kernel& kernel : kernels) kernel.launch({.block = 32}, x);
        if (round % 4 == thread) runtime.clear();
        EXPECT_EQ(first_of(x), 21 * round);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(runtime.stats().compiles, 6U);
}

TEST_F(Kernels, AGraphKeepsItsKernelsThroughEvictionAndClear) {
  const Runtime runtime = make_runtime({.device_limit = 10 << 10U});
  const std::vector<cuda::Kernel> kernels = adders(runtime, 6);
  const Array x = zeros();
  for (const unsigned flags : {CU_STREAM_NON_BLOCKING, CU_STREAM_DEFAULT}) {
    const OwnedStream stream(flags);
    const int before = first_of(x);
    for (const cuda::Kernel& kernel : std::span(kernels).first(2)) kernel.launch({.block = 32}, x);
    cuda::synchronize();
    const CapturedGraph graph(stream, [&] {
      for (const cuda::Kernel& kernel : std::span(kernels).subspan(2))
        kernel.launch({.block = 32, .stream = stream}, x);
      runtime.clear();
    });
    runtime.clear();
    graph.launch(stream);
    graph.launch(stream);
    cuda::synchronize(stream);
    EXPECT_EQ(first_of(x) - before, 3 + 2 * 18);
  }
}

}  // namespace
}  // namespace jitkeep::test
