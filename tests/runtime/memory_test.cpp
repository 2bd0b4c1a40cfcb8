// The memory tier, as a program sees it.
#include <algorithm>
#include <atomic>
#include <latch>
#include <thread>

#include "helpers/arrays.h"
#include "helpers/environment.h"
#include "runtime/cpu/code_arena.h"
#include "support/files/file.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::test {
namespace {

void in_threads(int count, const std::function<void(int)>& work) {
  std::latch all_ready(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      all_ready.arrive_and_wait();
      work(index);
    });
  }
}

TEST(Memory, StaysUnderItsLimitWhateverShapesCome) {
  const ScopedVariable own_kernels = kernel_for_each_shape();
  const Runtime runtime(without_disk({.memory_limit = 32 * 1024}));
  const auto function = runtime.jit("total", total);
  for (int length = 1; length <= 30; ++length) {
    EXPECT_EQ(function(counting({length})).item<float>(), total_of_counting(length));
    EXPECT_LE(runtime.stats().memory_bytes, 32U * 1024);
  }
  const Stats stats = runtime.stats();
  EXPECT_GE(stats.entries, 5U);
  EXPECT_EQ(stats.entries + stats.evictions, 30U);
}

TEST(Memory, EvictsTheKernelUsedLongestAgo) {
  const ScopedVariable own_kernels = kernel_for_each_shape();
  const Runtime runtime(without_disk({.max_entries = 2}));
  const auto function = runtime.jit("total", total);
  for (const int length : {2, 3, 2, 4, 2}) function(counting({length}));
  EXPECT_EQ(runtime.stats().compiles, 3U);
  function(counting({3}));
  EXPECT_EQ(runtime.stats().compiles, 4U);
}

TEST(Memory, RunsAKernelAboveTheLimitAndKeepsNothing) {
  const Runtime runtime(without_disk({.memory_limit = 0}));
  EXPECT_EQ(runtime.jit("total", total)(counting({4})).item<float>(), 6);
  EXPECT_EQ(runtime.stats().entries, 0U);
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
}

TEST(Memory, ClearReachesKernelsSignaturesCapturesAndScratch) {
  const Runtime runtime(without_disk());
  const auto function = runtime.jit(
      "all", [](const Tensor& x) { return sum(matmul(x, constant(counting({64, 64})))); });
  const Array x = counting({200, 64});
  const auto before = function(x).item<float>();
  EXPECT_GT(runtime.stats().memory_bytes, sizeof(float) * (200 + 64) * 64);
  runtime.clear();
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
  EXPECT_EQ(function(x).item<float>(), before);
}

TEST(Memory, KeepsOneCopyOfACapturedViewForAllShapes) {
  const Runtime runtime(without_disk());
  const std::vector<float> weights(250'000, 1.0F);
  const auto function = runtime.jit("weighted", [&](const Tensor& x) {
    return x + sum(constant(Array::view(weights, {weights.size()})));
  });
  for (int length = 1; length <= 5; ++length)
    EXPECT_EQ(floats(function(counting({length})))[0], 250'000);
  EXPECT_THAT(runtime.stats().memory_bytes,
              testing::AllOf(testing::Gt(1'000'000U), testing::Lt(1'100'000U)));
}

TEST(Memory, ALargeCapturedViewCostsNoKernelsAndNoRetracing) {
  const Runtime runtime(without_disk({.memory_limit = 64 * 1024}));
  for (const std::size_t size : {10'000, 16'000, 100'000}) {
    const std::vector<float> weights(size, 1.0F);
    const auto function = runtime.jit("weighted", [&](const Tensor& x) {
      return x + sum(constant(Array::view(weights, {size})));
    });
    const Stats before = runtime.stats();
    for (int call = 0; call < 30; ++call)
      EXPECT_EQ(floats(function(counting({1 + call % 3})))[0], size);
    EXPECT_EQ(runtime.stats().traces - before.traces, 3U);
  }
  EXPECT_EQ(runtime.stats().evictions, 0U);
}

TEST(Memory, LetsGoOfCapturesThatTheProgramHasDropped) {
  const Runtime runtime(without_disk());
  Array batch;
  const auto body = [&](int /*batch_number*/) { return min(constant(batch)); };
  const auto train = runtime.jit("train", body);
  const auto evaluate = runtime.jit("evaluate", body);
  for (int number = 0; number < 50; ++number) {
    batch = counting<int>({1000}, number);
    EXPECT_EQ(train(number).item<int>(), number);
    EXPECT_EQ(evaluate(number).item<int>(), number);
  }
  EXPECT_EQ(runtime.stats().signatures, 2U);
}

TEST(Memory, KeepsCapturesThatTheProgramStillHolds) {
  const Runtime runtime(without_disk());
  const std::vector batches{counting({1000}), counting({1000}, 1.0F), counting({1000}, 2.0F)};
  const auto function =
      runtime.jit("pick", [&](int number) { return min(constant(batches[number])); });
  for (int call = 0; call < 9; ++call) EXPECT_EQ(function(call % 3).item<float>(), call % 3);
  EXPECT_EQ(runtime.stats().traces, 3U);
}

TEST(Memory, AFunctionsSignaturesDieWithItAndItsKernelsLiveOn) {
  const Runtime runtime(without_disk());
  runtime.jit("first", total)(counting({4}));
  const Stats after_one = runtime.stats();
  for (int round = 0; round < 1000; ++round) runtime.jit("another", total)(counting({4}));
  const Stats after_many = runtime.stats();
  EXPECT_EQ(after_many.compiles, 1U);
  EXPECT_EQ(after_many.signatures, 0U);
  EXPECT_EQ(after_many.memory_bytes, after_one.memory_bytes);
}

TEST(Memory, BoundsSignaturesThatAllLeadToOneKernel) {
  const Runtime runtime(without_disk({.memory_limit = 32 * 1024}));
  const auto function = runtime.jit("step", [](const Tensor& x, int /*unused*/) { return sum(x); });
  for (int step = 0; step < 1000; ++step) function(counting({4}), step);
  EXPECT_EQ(runtime.stats().compiles, 1U);
  EXPECT_LE(runtime.stats().memory_bytes, 32U * 1024);
}

TEST(Memory, AFunctionOutlivesItsRuntimesHandle) {
  const auto function = Runtime(without_disk()).jit("total", total);
  EXPECT_EQ(function(counting({4})).item<float>(), 6);
}

TEST(Threads, ThirtyTwoWithFreshClosuresCompileEachShapeOnce) {
  const ScopedVariable own_kernels = kernel_for_each_shape();
  const TemporaryDirectory cache;
  const Runtime runtime({.directory = cache.path(), .compile_jobs = 2});
  in_threads(32, [&](int thread) {
    for (int call = 0; call < 24; ++call) {
      const int length = 2 + (thread + call) % 8;
      const Array batch = counting({32}, static_cast<float>(thread));
      const auto closure =
          runtime.jit("fit", [&](const Tensor& x) { return sum(x) + min(constant(batch)); });
      EXPECT_EQ(closure(counting({length})).item<float>(),
                total_of_counting(length) + static_cast<float>(thread));
    }
  });
  const Stats stats = runtime.stats();
  EXPECT_EQ(stats.compiles, 8U);
  EXPECT_EQ(stats.compiles + stats.memory_hits + stats.disk_hits, 32U * 24);
  EXPECT_LE(stats.workers_started, 2U);
  EXPECT_EQ(stats.signatures, 0U);
}

TEST(Threads, KernelsStayValidWhileOthersEvictAndClear) {
  const ScopedVariable own_kernels = kernel_for_each_shape();
  const TemporaryDirectory cache;
  const Runtime runtime({.memory_limit = 256 * 1024, .max_entries = 3, .directory = cache.path()});
  // The matmul makes it need scratch memory too.
  const auto function =
      runtime.jit("ones", [](const Tensor& x) { return sum(matmul(x, transpose(x))); });
  const std::vector<float> ones(100, 1.0F);
  in_threads(6, [&](int thread) {
    for (int call = 0; call < 400; ++call) {
      const int rows = 50 + (thread + call / 7) % 6;
      if (call % 50 == thread) runtime.clear();
      ASSERT_EQ(function(Array::view(ones.data(), {rows, 1})).item<float>(), rows * rows);
    }
  });
  EXPECT_EQ(runtime.stats().compiles, 6U);
  runtime.clear();
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
}

TEST(CodeArena, AddsNoMappingsForScatteredKernelsAndNoneIsWritableAndExecutable) {
  const auto executable_mappings = [] {
    const std::string maps = read_file("/proc/self/maps").value();
    EXPECT_THAT(maps, testing::Not(HasSubstr(" rwx")));
    int count = 0;
    for (std::size_t at = 0; (at = maps.find(" r-xp ", at + 1)) != std::string::npos;) ++count;
    return count;
  };
  const int before = executable_mappings();
  CodeArena arena;
  std::vector<std::unique_ptr<CodeArena::Block>> blocks(3000);
  for (std::size_t round = 0; round < 9000; ++round) {
    auto& block = blocks[round * 7919 % blocks.size()];
    block = std::make_unique<CodeArena::Block>(arena, ByteCount{1 + round % 3 * 4096});
    ASSERT_EQ(block->data()[0], 0) << "the pages of an earlier block were not returned";
    block->fill([](char* start) { *start = 1; });
  }
  EXPECT_LE(executable_mappings(), before + 2)
      << "one chunk, in two halves around its writable window";
}

}  // namespace
}  // namespace jitkeep::test
