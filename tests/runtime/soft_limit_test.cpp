// Soft limits, cgroups, and the scratch memory that follows them.
#include <fstream>

#include "cache/memory/limit_monitor.h"
#include "helpers/arrays.h"
#include "helpers/blobs.h"
#include "helpers/eventually.h"
#include "helpers/keys.h"
#include "helpers/process.h"
#include "runtime/cpu/scratch_pool.h"
#include "support/files/temporary_directory.h"
#include "support/system/machine.h"

namespace jitkeep::test {
namespace {

/// A steward whose rounds the test makes, in a cgroup whose files the test writes.
class InCgroup : public testing::Test {
 protected:
  InCgroup() {
    create_directories(root / "proc/self");
    create_directories(root / "sys/fs/cgroup");
    std::ofstream(root / "proc/self/cgroup") << "0::/\n";
    set_cgroup(1000_MiB, {});
  }

  void set_cgroup(ByteCount limit, ByteCount used) const {
    std::ofstream(root / "sys/fs/cgroup/memory.max") << limit.value;
    std::ofstream(root / "sys/fs/cgroup/memory.current") << used.value;
  }

  void fill(int entries) {
    for (int n = 0; n < entries; ++n) {
      memory.insert(key(n), std::make_shared<CachedObject>(memory.charge_entry(1_MiB - 1_KiB)), {});
    }
  }

  TemporaryDirectory root;
  MemoryTier memory{{.policy = "adaptive"}};
  std::vector<CacheListener*> listeners;
};

TEST_F(InCgroup, TheDefaultLimitFollowsTheCgroupsAndASetOneDoesNot) {
  LimitMonitor limit_monitor(Settings({}), memory, listeners, root.path());
  EXPECT_EQ(memory.limit(), 50_MiB);
  set_cgroup(100_MiB, {});
  limit_monitor.tick();
  EXPECT_EQ(memory.limit(), 5_MiB);
  limit_monitor.configure({.memory_limit = (7_MiB).value});
  set_cgroup(1000_MiB, {});
  limit_monitor.tick();
  EXPECT_EQ(memory.limit(), 7_MiB);
}

TEST_F(InCgroup, TheDefaultForAdaptersGrowsToHalfOfTheMemoryAndASetLimitStays) {
  LimitMonitor limit_monitor(Settings({}), memory, listeners, root.path());
  limit_monitor.use_default_for_adapters();
  const ByteCount first = memory.limit();
  EXPECT_EQ(first, std::min(2_GiB, usable_memory() / 4));
  limit_monitor.raise_default_for(1_MiB, /*was_pushed_out=*/false);
  limit_monitor.raise_default_for(1_MiB, /*was_pushed_out=*/true);
  EXPECT_EQ(memory.limit(), first + 2_MiB);
  limit_monitor.raise_default_for(usable_memory(), /*was_pushed_out=*/false);
  EXPECT_EQ(memory.limit(), usable_memory() / 2);
  limit_monitor.configure({.memory_limit = (7_MiB).value});
  limit_monitor.raise_default_for(1_MiB, /*was_pushed_out=*/true);
  EXPECT_EQ(memory.limit(), 7_MiB);
}

TEST_F(InCgroup, TheCacheGivesWayWhenTheCgroupFillsAndGrowsBackAfterwards) {
  LimitMonitor limit_monitor(Settings({.memory_limit = kUnlimited}), memory, listeners,
                             root.path());
  fill(40);
  set_cgroup(1000_MiB, 890_MiB);
  limit_monitor.tick();
  EXPECT_EQ(memory.totals().entries, 40U);

  testing::internal::CaptureStderr();
  set_cgroup(1000_MiB, 910_MiB);
  limit_monitor.tick();
  EXPECT_EQ(memory.totals().entries, 29U);
  set_cgroup(1000_MiB, 990_MiB);
  for (int n = 0; n < 40; ++n) memory.find(key(n));
  limit_monitor.tick();
  EXPECT_EQ(memory.totals().entries, 6U) << "an eighth of the default is left for busy ones";
  for (int round = 0; round < 3; ++round) limit_monitor.tick();
  EXPECT_EQ(memory.totals().entries, 0U);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("[^\n]*cgroup is near its memory limit[^\n]*\n"));

  set_cgroup(1000_MiB, 500_MiB);
  limit_monitor.tick();
  EXPECT_EQ(memory.limit(), ByteCount::unlimited());
}

TEST(ScratchPool, KeepsItsBlockWhenALargerOneCouldNotBeKept) {
  MemoryTier memory({.limits = {.bytes = 80_KiB}, .policy = "lru"});
  ScratchPool scratch(memory);
  for (const ByteCount size : {8_KiB, 9_KiB}) const ScratchPool::Loan loan(scratch, size);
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
