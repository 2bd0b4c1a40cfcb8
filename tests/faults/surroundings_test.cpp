// Full and read-only filesystems, deleted folders, and the ulimits of other programs.
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include <jitkeep/cache.h>

#include "fleet.h"

namespace jitkeep::test {
namespace {

/// Of values of 2,000 bytes.
struct Values {
  explicit Values(const Config& config)
      : runtime(config),
        cache(runtime, "values",
              {.size = [](const std::string& value) { return value.size(); },
               .serialize = [](const std::string& value) { return value; },
               .deserialize = [](std::string_view bytes) { return std::string(bytes); }}) {}

  /// Gives the number that had to be built.
  int use(int first, int end) const {
    runtime.clear();
    int built = 0;
    for (int number = first; number < end; ++number) {
      const auto value = [&] { return std::string(2000, 'x') + std::to_string(number); };
      EXPECT_EQ(*cache.get_or_build(number, [&] { return ++built, value(); }), value());
    }
    return built;
  }

  Runtime runtime;
  Cache<int, std::string> cache;
};

/// The test's folder is a small filesystem, which only this thread and its children see.
class OwnFilesystem : public Faulty {
 protected:
  void SetUp() override {
    is_mounted_ =
        unshare(CLONE_NEWNS) == 0 &&
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
        mount("tmpfs", folder.path().c_str(), "tmpfs", 0, "size=32m,nr_inodes=200,mode=700") == 0;
    if (!is_mounted_) GTEST_SKIP() << "it takes the right to mount a filesystem";
  }
  void TearDown() override {
    if (!is_mounted_) return;
    kill_store();
    umount2(folder.path().c_str(), MNT_DETACH);
  }

  void fill_up() const {
    const UniqueFd filler(open((folder / "filler").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600));
    while (write_all(filler, Bytes(65'536, '\0'))) continue;
    ASSERT_EQ(space(folder.path()).available, 0U);
  }

  void make_read_only() const {
    kill_store();
    ASSERT_EQ(mount(nullptr, folder.path().c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY, ""),
              0);
  }

  Finished cachectl(std::vector<std::string> words) const {
    words.insert(words.begin(), built("bin/cachectl"));
    return run(words, variables());
  }

 private:
  bool is_mounted_ = false;
};

/// `mounted` shows `real` through FUSE.
class FuseMount : public Faulty {
 protected:
  void SetUp() override {
    create_directory(real);
    create_directory(mounted);
    permissions(real, fs::perms::owner_all);
    if (run({"bindfs", "--no-allow-other", real, mounted}).status != 0)
      GTEST_SKIP() << "it takes bindfs, and the right to use FUSE";
  }
  void TearDown() override { run({"fusermount", "-uz", mounted}); }

  const fs::path real = folder / "real";
  const fs::path mounted = folder / "mounted";
};

TEST_F(FuseMount, IsSharedSoEachHostHasItsStoreAndTheDefaultIsElsewhere) {
  EXPECT_EQ(client({"kernels=2"}, {{"JITKEEP_DIR", mounted / "named"}}).err, "");
  EXPECT_THAT(client({"kernels=2"}, {{"JITKEEP_DIR", mounted / "named"}}).out, HasSubstr("disk 2"));
  EXPECT_THAT(fs::directory_iterator(real / "named")->path().filename(),
              testing::StartsWith("store-v1-"));
  EXPECT_THAT(
      run({built("bin/cachectl"), "config"}, {{"JITKEEP_DIR", ""}, {"XDG_CACHE_HOME", mounted}})
          .out,
      HasSubstr(fmt::format(" /tmp/jitkeep-{} ", geteuid())));
}

TEST_F(FuseMount, AStoreOfTheLastReleaseIsKeptButNotOneThatAnotherHostUses) {
  const auto entries_seen = [&] {
    return run({built("bin/cachectl"), "list"}, {{"JITKEEP_DIR", mounted / "jitkeep"}}).out;
  };
  ASSERT_EQ(client({"kernels=2"}, {{"JITKEEP_DIR", real / "jitkeep"}}).err, "");
  EXPECT_THAT(entries_seen(), testing::Not(HasSubstr("numbered")));

  const fs::path store = real / "jitkeep/store-v1";
  const pid_t pid = store::Connection::open({store, default_helper_directory()}).store_pid();
  kill(pid, SIGKILL);
  ASSERT_TRUE(
      eventually([&] { return !store::Directory(store, store::Trust::own_user).connect(); }));
  remove(mounted / "jitkeep/store-v1" / store::kClaimFolder);
  const Finished later = client({"kernels=2"}, {{"JITKEEP_DIR", ""}, {"XDG_CACHE_HOME", mounted}});
  EXPECT_EQ(later.out + later.err, "compiles 0, bundle 0, disk 2, remote 0\n");
  EXPECT_THAT(entries_seen(), HasSubstr("numbered"));
}

TEST_F(Fleet, DoctorTriesThePrimaryThatAReplicaNames) {
  const RedisServer replica({"--replicaof", "127.0.0.1", redis->port()});
  const auto doctor = [&] {
    return run({built("bin/cachectl"), "doctor"}, on_host(0, replica.url())).out;
  };
  EXPECT_THAT(doctor(), HasSubstr("answered in"));
  redis->stop();
  EXPECT_THAT(doctor(), HasSubstr(redis->port() + ": cannot connect"));
}

TEST_F(OwnFilesystem, WhenFullGivesHitsAndResumesStoring) {
  const Values values(config());
  ASSERT_EQ(values.use(0, 100), 100);
  fill_up();
  for (int stores = 0; stores < 2; ++stores) {
    EXPECT_LE(lines_in(logged_by([&] { values.use(100, 110); })), 1);
    EXPECT_EQ(values.use(0, 100), 0);
    for (const char* const command : {"stats", "list", "verify"})
      EXPECT_EQ(cachectl({command}).status, 0) << command;
    kill_store();
  }
  EXPECT_EQ(values.use(0, 100), 0);
  remove(folder / "filler");
  EXPECT_GT(values.use(100, 110), 0);
  EXPECT_EQ(values.use(0, 110), 0);
}

TEST_F(OwnFilesystem, WhenFullIsPrunedOfJustTheOldest) {
  // In several tables, and in the log.
  const Values values(config({.disk_limit = 30'000'000}));
  ASSERT_EQ(values.use(0, 1500), 1500);
  kill_store();
  fill_up();
  const Finished pruned = cachectl({"prune", "--max-size", "2500KB"});
  EXPECT_EQ(pruned.status, 0) << pruned.err;
  EXPECT_GT(space(folder.path()).available, 1'000'000U);
  EXPECT_EQ(values.use(700, 1500), 0);
  EXPECT_EQ(store().ask(store::List()).size(), store().ask(store::GetTotals()).entries);
  EXPECT_EQ(values.use(0, 20), 20);
  EXPECT_EQ(values.use(0, 20), 0);
}

TEST_F(OwnFilesystem, WhenFullIsPrunedOfOneEntryAmongFew) {
  ASSERT_EQ(client({"kernels=1"}).err, "");
  const Values values(config());
  values.use(0, 2);
  fill_up();
  const Finished pruned = cachectl({"prune", "--name", "numbered"});
  EXPECT_EQ(pruned.status, 0) << pruned.err;
  EXPECT_EQ(store().ask(store::List()).size(), 2U);
  EXPECT_EQ(values.use(0, 2), 0);
}

TEST_F(OwnFilesystem, WithNoInodeLeftGivesHits) {
  const Values values(config());
  values.use(0, 10);
  kill_store();
  remove(store::store_path(directory()) / store::kSocketFile);
  std::error_code full;
  for (int number = 0; !full; ++number) create_directory(folder / std::to_string(number), full);
  EXPECT_EQ(values.use(0, 10), 0);
}

TEST_F(OwnFilesystem, WhenReadOnlyGivesHitsWithoutAWord) {
  ASSERT_THAT(client({"kernels=2"}).out, HasSubstr("compiles 2,"));
  make_read_only();
  const Finished reader = client({"kernels=2"});
  EXPECT_THAT(reader.out, HasSubstr("disk 2"));
  EXPECT_EQ(reader.err, "");
  EXPECT_THAT(cachectl({"list"}).out, HasSubstr("numbered"));

  const Finished writer = client({"kernels=4"});
  EXPECT_THAT(writer.out, HasSubstr("compiles 2, bundle 0, disk 2"));
  EXPECT_THAT(writer.err, HasSubstr("read-only"));
  EXPECT_EQ(lines_in(writer.err), 1);
  EXPECT_NE(cachectl({"clear"}).status, 0);
}

using SharedStore = Faulty;

TEST_F(SharedStore, KeepsNoRestrictionOfTheProgramThatStartedIt) {
  const auto restrictions_of = [](pid_t pid) {
    std::vector<rlim_t> all{static_cast<rlim_t>(getpriority(PRIO_PROCESS, pid))};
    for (const auto resource : {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE}) {
      rlimit limit{};
      prlimit(pid, resource, nullptr, &limit);
      all.push_back(limit.rlim_max);
      all.push_back(limit.rlim_cur == limit.rlim_max || pid == getpid() ? 1 : 0);
    }
    return all;
  };
  std::vector<std::string> jobs{"ulimit -f 0;", "ulimit -S -f 0;", "ulimit -t 100;",
                                "ulimit -n 16;", "nice -n 19"};
  if (!kSanitized) jobs.insert(jobs.end(), {"ulimit -v 300000;", "ulimit -d 30000;"});
  const Values values(config());
  values.use(0, 1);
  for (int first = 0; const std::string& job : jobs) {
    SCOPED_TRACE(job);
    kill_store();
    const Finished restricted = run(
        {"sh", "-c", "(" + job + " \"$0\" stats 2>&1) | cat", built("bin/cachectl")}, variables());
    ASSERT_THAT(restricted.out, HasSubstr("entries"));
    first += 10;
    EXPECT_EQ(logged_by([&] { EXPECT_EQ(values.use(first, first + 10), 10); }), "");
    EXPECT_EQ(values.use(first, first + 10), 0);
    EXPECT_EQ(restrictions_of(store().store_pid()), restrictions_of(getpid()));
    rlimit files{};
    prlimit(store().store_pid(), RLIMIT_NOFILE, nullptr, &files);
    EXPECT_GT(files.rlim_cur, 16U);
  }
}

TEST_F(SharedStore, ServesMoreProgramsThanItHasDescriptorsFor) {
  const Values values(config());
  values.use(0, 100);
  kill_store();
  const Finished crowd =
      run({"sh", "-c",
           "ulimit -n 64; for i in $(seq 32); do sleep 2 | \"$0\" kernels=2 wait & done; wait",
           built("tests/jitkeep-test-client")},
          variables());
  EXPECT_THAT(crowd.err, testing::Not(HasSubstr("failed")));
  EXPECT_LT(lines_in(crowd.err), 16);  // On a busy machine some keep missing their turn.
  EXPECT_EQ(lines_in(crowd.out), 32);
  EXPECT_EQ(values.use(0, 100), 0);
}

TEST_F(SharedStore, GoesOnWhenItsFolderIsDeletedUnderWriters) {
  const Values values(config());
  const std::string log = logged_by([&] {
    std::vector<std::jthread> writers;
    for (int writer = 1; writer <= 3; ++writer) {
      writers.emplace_back([&, writer](const std::stop_token& stop) {
        for (int number = writer * 1'000'000; !stop.stop_requested(); ++number)
          values.use(number, number + 1);
      });
    }
    for (int round = 0; round < rounds(20); ++round) {
      const std::uint64_t before = values.runtime.stats().disk_writes;
      ASSERT_TRUE(eventually([&] { return values.runtime.stats().disk_writes > before + 20; }));
      std::error_code made_anew;
      remove_all(directory(), made_anew);
    }
  });
  EXPECT_THAT(log, testing::Not(HasSubstr("unusable")));
}

}  // namespace
}  // namespace jitkeep::test
