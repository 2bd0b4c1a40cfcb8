#include "cache/memory/limit_monitor.h"

#include <gmock/gmock.h>

#include <fstream>

#include "helpers/keys.h"
#include "support/files/temporary_directory.h"
#include "support/system/machine.h"

namespace jitkeep::test {
namespace {

/// A monitor whose ticks the test makes, in a cgroup whose files the test writes.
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

}  // namespace
}  // namespace jitkeep::test
