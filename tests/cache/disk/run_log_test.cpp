#include "cache/disk/server/run_log.h"

#include <gmock/gmock.h>

#include "cache/diagnostics/journal.h"
#include "cache/disk/directory.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::store {
namespace {

TEST(RunLog, SpreadsItsSnapshotsOverALongLife) {
  const jitkeep::TemporaryDirectory folder;
  RunLog log(folder.path());
  for (int second = 0; second <= 5000; ++second) log.update({}, {}, std::chrono::seconds(second));
  const std::vector<Snapshot> snapshots = log.runs().at(0).snapshots;
  ASSERT_EQ(snapshots.size(), RunLog::kMostSnapshots);
  EXPECT_EQ(snapshots.back().at - snapshots.front().at, std::chrono::seconds(5000));
  for (std::size_t i = 1; i < snapshots.size(); ++i)
    EXPECT_LT(snapshots[i].at - snapshots[i - 1].at, std::chrono::seconds(60));
}

TEST(RunLog, KeepsTheLatestRunsWithinItsPartOfTheDiskLimitAndShrugsOffDamage) {
  const jitkeep::TemporaryDirectory folder;
  const auto pids_after_restart = [&] {
    RunLog log(folder.path());
    for (int pid = 1; pid <= 40; ++pid) {
      log.update({pid, "p", Duration(pid)}, {.counters = {}, .journal = Bytes(10'000, 'x')});
      log.end({pid, "p", Duration(pid)});
    }
    log.save();
    const std::vector<store::Run> runs = RunLog(folder.path()).runs();
    return std::pair(runs.at(0).id.pid, runs.back().id.pid);
  };
  EXPECT_EQ(pids_after_restart(), std::pair(25, 40));
  save_directory_limit(folder.path(), 1_MiB);
  replace_file(folder / kRunsFile, "damaged");
  EXPECT_EQ(pids_after_restart(), std::pair(39, 40));
}

TEST(Formats, KeepTheExactBytesOfRunsAndJournals) {
  Journal journal;
  journal.add({"f", "()", Cause::stored, "why", Origin::disk, false, Duration(1), Duration(2)},
              {{"subject"}});
  const jitkeep::TemporaryDirectory folder;
  RunLog log(folder.path());
  log.update({7, "p", Duration(3)}, {{{"memory_bytes", 9}}, "lru", seal_record(journal)},
             Duration(4));
  log.save();
  EXPECT_EQ(to_hex(read_file(folder / kRunsFile).value()),
            "4a4b524e01010e01700601010c6d656d6f72795f627974657309036c72753d4a4b4a4e0101016600000000"
            "00000100011101040377687901077375626a65637400100e0001660228291103776879010002040000f587"
            "70daa59a62020108090000466600c0e37f3bd6");
}

}  // namespace
}  // namespace jitkeep::store
