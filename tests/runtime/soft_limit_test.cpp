// Soft limits, and the scratch memory that follows a limit.
#include <fstream>

#include "helpers/arrays.h"
#include "helpers/blobs.h"
#include "helpers/eventually.h"
#include "helpers/process.h"
#include "runtime/cpu/scratch_pool.h"

namespace jitkeep::test {
namespace {

TEST(ScratchPool, KeepsItsBlockWhenALargerOneCouldNotBeKept) {
  MemoryTier memory({.limits = {.bytes = 80_KiB}, .policy = "lru"});
  ScratchPool scratch(memory);
  for (const ByteCount size : {8_KiB, 9_KiB}) const ScratchPool::Buffer buffer(scratch, size);
  EXPECT_EQ(memory.used(), 8_KiB);
  scratch.follow_limit(40_KiB);
  EXPECT_EQ(memory.used(), ByteCount{});
}

TEST(SoftLimit, ReleasesIdleEntriesInTheBackgroundAndKeepsTheBusyOne) {
  const Runtime runtime({.memory_soft_limit = 50'000});
  const Blobs blobs(runtime);
  blobs.use_range(0, 100);
  EXPECT_TRUE(eventually([&] { return blobs.use(0) && runtime.stats().idle_evictions == 96; }));
  EXPECT_EQ(runtime.stats().compiles, 100U);
  EXPECT_LE(runtime.stats().memory_bytes, 50'000U);
}

TEST(SoftLimit, MayEndTheRuntimeThatAnEvictedValueKeptAlive) {
  std::weak_ptr<Engine> engine;
  std::weak_ptr<int> freed_last;
  {
    const auto token = std::make_shared<int>();
    const Runtime runtime({.memory_soft_limit = 0,
                           .policy = Policy("lru", [token] { return Policy("lru").make(); })});
    Cache<int, Runtime>(runtime, "selves", {.size = [](const Runtime&) { return 1; }})
        .get_or_build(0, [&] { return Runtime(runtime); });
    engine = detail::engine_of(runtime);
    freed_last = token;
  }
  EXPECT_TRUE(eventually([&] { return engine.expired() && freed_last.expired(); }));
}

TEST(SoftLimit, HoldsInAForkedChildToo) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "TSan cannot start threads after a fork";
#endif
  const Runtime runtime;
  const Blobs blobs(runtime);
  runtime.configure({.memory_soft_limit = 0});
  const int status = status_of_fork([&] {
    blobs.use_range(0, 10);
    return eventually([&] { return runtime.stats().entries == 0; });
  });
  EXPECT_EQ(status, 0);
}

TEST(SoftLimit, CannotHangAnExitThatAValuesDestructorWaitsFor) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  static std::atomic<bool> destroying = false;
  struct Stuck {
    ~Stuck() {
      destroying = true;
      for (;;) pause();
    }
  };
  const auto program = [] {
    configure({.memory_soft_limit = 0});
    Cache<int, Stuck>("stuck", {.size = [](const Stuck&) { return 1; }}).get_or_build(0, [] {
      return Stuck();
    });
    const bool is_stuck = eventually([] { return destroying.load(); });
    std::exit(is_stuck ? 7 : 1);  // NOLINT(concurrency-mt-unsafe): that is what is tested.
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(7), "");
}

TEST(SoftLimit, AboveTheHardLimitGetsAWarning) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(Runtime({.memory_limit = 5000, .memory_soft_limit = 6000}).stats().memory_soft_limit,
            5000U);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("has no effect"));
}

}  // namespace
}  // namespace jitkeep::test
