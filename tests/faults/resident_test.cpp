// Memory as the operating system sees it, over long runs.
#include <unistd.h>

#include "cache/memory/memory_tier.h"
#include "fixture.h"
#include "helpers/blobs.h"
#include "runtime/cpu/cpu_kernel.h"

namespace jitkeep::test {
namespace {

class LongRuns : public Faulty {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "a sanitizer keeps memory that was freed";
  }

  static std::int64_t resident() {
    return static_cast<std::int64_t>(resident_bytes(getpid()).value);
  }
  static std::ptrdiff_t mappings() { return lines_in(read_file("/proc/self/maps").value()); }

  static constexpr std::int64_t kMiB = 1 << 20;
};

// One compiled kernel stands for all, with data of other sizes, as compiling each would take hours.
TEST_F(LongRuns, AHundredThousandKernelsLevelOffAtTheLimitAndAddNoThreadsOrMappings) {
  ASSERT_TRUE(runs_right(Runtime(config()), 7));
  const EntryId id = store().ask(store::List()).at(0).label.key.id;
  KernelImage image = open_image(open_artifact(store().ask(store::Get{id}).value(), id).payload);
  const std::size_t least = image.memory.size();
  CodeArena arena;
  MemoryTier memory({.limits = {.bytes = 32_MiB}, .policy = "adaptive"});
  const auto before = std::tuple(resident(), mappings(), files_in("/proc/self/task"));
  for (int number = 0; number < 100'000; ++number) {
    image.memory.resize(least + (std::size_t{100} << random() % 10), 'x');
    const auto kernel =
        CpuKernel::load(image, std::bind_front(&MemoryTier::charge_entry, &memory), arena);
    memory.insert(digest_of(encode(number)), kernel, std::chrono::milliseconds(1 + random() % 100));
    std::array<int, 2> result{};
    std::array argument{1, 2};
    alignas(kScratchAlignment) std::array<char, 1024> scratch{};
    kernel->entry()(std::array<void*, 2>{&result, &argument}.data(), nullptr, &scratch, nullptr);
    ASSERT_THAT(result, ElementsAre(10, 17));
    if (number % 10'000 != 9'999) continue;
    EXPECT_THAT(resident() - std::get<0>(before),
                testing::AllOf(testing::Gt(28 * kMiB), testing::Lt(35 * kMiB)));
  }
  EXPECT_LT(mappings() - std::get<1>(before), 20);
  EXPECT_LE(files_in("/proc/self/task"), std::get<2>(before));
}

TEST_F(LongRuns, ShortLivedThreadsShareOneBudgetAndLeaveNothing) {
  const Runtime runtime(without_disk({.memory_limit = kMiB, .log_level = LogLevel::error}));
  const Blobs blobs(runtime);
  const auto run_threads = [&](int first, int end) {
    for (int number = first; number < end; ++number) {
      std::jthread([&] { EXPECT_TRUE(runs_right(runtime, 1) && !blobs.use(number)); }).join();
    }
    return resident();
  };
  const std::int64_t early = run_threads(0, 1000);
  EXPECT_LT(run_threads(1000, 11'000) - early, kMiB / 4);
}

TEST_F(LongRuns, AThousandCyclesOfCompileAndClearShowNoSlope) {
  const Runtime runtime(without_disk({.log_level = LogLevel::error}));
  const auto cycle = [&](int first, int end) {
    for (int number = first; number < end; ++number) {
      EXPECT_TRUE(runs_right(runtime, number));
      runtime.clear();
    }
    return resident();
  };
  const std::int64_t early = cycle(0, 100);
  EXPECT_LT(cycle(100, 1000) - early, kMiB / 4);
  EXPECT_EQ(runtime.stats().compiles, 1000U);
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
}

}  // namespace
}  // namespace jitkeep::test
