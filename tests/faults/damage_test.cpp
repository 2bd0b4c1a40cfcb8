// Damaged stores and bundles, and directories that cannot or must not be used.
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cache/bundle/reader.h"
#include "cache/bundle/writer.h"
#include "fixture.h"
#include "support/encoding/bit_flip.h"

namespace jitkeep::test {
namespace {

constexpr int kKernels = 3;
constexpr int kStranger = 54'321;

class Damage : public Faulty {
 protected:
  /// Gives the number of compiles that it took.
  static std::uint64_t run_all(const Runtime& runtime) {
    runtime.clear();
    const std::uint64_t before = runtime.stats().compiles;
    for (int number = 0; number < kKernels; ++number) EXPECT_TRUE(runs_right(runtime, number));
    return runtime.stats().compiles - before;
  }

  fs::path database() const { return store::store_path(directory()) / store::kDatabaseFolder; }

  std::vector<Entry> stored_entries() const {
    std::vector<Entry> entries;
    for (const auto& [label, usage] : store().ask(store::List())) {
      const auto contents = store().ask(store::Inspect{label.key.id}).value();
      entries.push_back({label, open_artifact(contents.artifact, label.key.id), contents.ir});
    }
    return entries;
  }

  fs::path bundle_of(const std::vector<Entry>& entries) const {
    bundle::Writer writer(folder / "bundle");
    for (const Entry& entry : entries) writer.add(entry);
    writer.finish();
    return folder / "bundle";
  }
};

TEST_F(Damage, RandomCorruptionsOfTheStoresFilesRepairThemselves) {
  const Runtime runtime(config({.disk_limit = 10'000'000, .log_level = LogLevel::off}));
  run_all(runtime);
  std::uint64_t noticed = 0;
  for (int round = 0; round < rounds(1000); ++round) {
    kill_store();
    std::vector<fs::path> files;
    for (const auto& file : fs::recursive_directory_iterator(directory())) {
      // The large ones, with the entries, more often.
      if (file.is_regular_file())
        files.insert(files.end(), file.path().extension() == ".sst" ? 3 : 1, file);
    }
    std::ranges::sort(files);
    const fs::path& file = files[random() % files.size()];
    if (random() % 8 == 0) {
      remove(file);
    } else {
      replace_file(file, damaged(read_file(file).value(), random));
    }
    // Damage that shows late takes the entries that were loaded before it.
    int passes = 0;
    while (run_all(runtime) > 0) ASSERT_LE(++passes, 2) << "round " << round << ", " << file;
    noticed += passes > 0 ? 1 : 0;
  }
  EXPECT_GT(noticed, rounds(100));
}

TEST_F(Damage, ADatabaseThatCannotBeOpenedIsRepairedEmptiedOrSetAside) {
  const auto replace = [](const fs::path& path, const std::function<void(const fs::path&)>& make) {
    remove_all(path);
    make(path);
  };
  const std::map<std::string, std::function<void()>> ruins{
      {"a file for its folder",
       [&] { replace(database(), [](auto& path) { replace_file(path, "mine"); }); }},
      {"a link to nowhere",
       [&] { replace(database(), [](auto& path) { create_symlink("nowhere", path); }); }},
      {"a folder for a file",
       [&] {
         replace(database() / "CURRENT", [](auto& path) { create_directories(path / "inner"); });
       }},
      {"a pipe for a file",
       [&] { replace(database() / "CURRENT", [](auto& path) { mkfifo(path.c_str(), 0600); }); }},
      {"an interrupted removal", [&] { remove(database() / "CURRENT"); }},
      {"one that kills its readers",
       [&] { replace_file(database() / "ATTEMPTS", std::string(64, '|')); }}};
  for (const auto& [name, ruin] : ruins) {
    SCOPED_TRACE(name);
    run_all(Runtime(config()));
    kill_store();
    ruin();
    const Runtime runtime(config());
    EXPECT_LE(lines_in(logged_by([&] { run_all(runtime); })), 1);
    EXPECT_EQ(run_all(runtime), 0U);
  }
  int kept = 0;
  for (const auto& file : fs::directory_iterator(database().parent_path())) {
    if (file.is_regular_file() && read_file(file) == "mine") ++kept;
  }
  EXPECT_EQ(kept, 1);
}

TEST_F(Damage, ClearingTakesNoFileThatJitkeepDidNotMake) {
  run_all(Runtime(config()));
  const std::vector<fs::path> others{directory() / "000001.log",
                                     database().parent_path() / "CURRENT", database() / "notes.log",
                                     database() / "2026.txt"};
  for (const fs::path& file : others) replace_file(file, "mine");
  EXPECT_EQ(store().ask(store::Clear()).entries, kKernels);
  for (const fs::path& file : others) EXPECT_EQ(read_file(file), "mine") << file;
  EXPECT_EQ(files_in(database()), 2);
  EXPECT_EQ(run_all(Runtime(config())), kKernels);
}

TEST_F(Damage, RandomCorruptionsOfABundleGiveMissesOnly) {
  run_all(Runtime(config()));
  const fs::path bundle = bundle_of(stored_entries());
  const Bytes whole = read_file(bundle).value();
  std::uint64_t noticed = 0;
  for (int round = 0; round < rounds(1000); ++round) {
    replace_file(bundle, damaged(whole, random));
    const Runtime runtime(config({.log_level = LogLevel::off, .bundles = std::vector{bundle}}));
    ASSERT_EQ(run_all(runtime), 0U);
    const Stats stats = runtime.stats();
    ASSERT_TRUE(stats.bundle_hits == kKernels || stats.bundle_faults > 0) << "round " << round;
    noticed += stats.bundle_faults > 0 ? 1 : 0;
  }
  EXPECT_GT(noticed, rounds(300));
}

TEST_F(Damage, OneFlippedBitOfABundleCostsAtMostOneEntry) {
  std::vector<Entry> entries(7);
  for (int number = 0; Entry& entry : entries)
    entry.label.key.id =
        entry.artifact.id = {.request = digest_of(encode(++number)), .variant = {}};
  const fs::path path = bundle_of(entries);
  const Bytes whole = read_file(path).value();
  for (std::size_t bit = 0; bit < 8 * whole.size(); bit += 29) {
    Bytes content = whole;
    flip_bit(content, bit);
    replace_file(path, content);
    const bundle::Reader reader(path);
    int lost = 0;
    for (const Entry& entry : entries) {
      try {
        ASSERT_TRUE(reader.find(entry.artifact.id)) << "bit " << bit;
      } catch (const Error&) {
        ++lost;
      }
    }
    ASSERT_LE(lost, 1) << "bit " << bit;
  }
}

TEST_F(Damage, AnIdThatDiffersInItsLastBitIsAnotherEntry) {
  run_all(Runtime(config()));
  std::vector<Entry> entries = stored_entries();
  store().ask(store::Clear());
  for (Entry& entry : entries) {
    Digest& level =
        &entry == entries.data() ? entry.artifact.id.request : entry.artifact.id.variant;
    level.bytes.back() ^= 1;
    entry.label.key.id = entry.artifact.id;
    store().ask(store::Put{entry.label, seal_record(entry.artifact), ""});
  }
  EXPECT_EQ(run_all(Runtime(
                config({.log_level = LogLevel::off, .bundles = std::vector{bundle_of(entries)}}))),
            kKernels);
}

TEST_F(Damage, ABundleKeepsTheExactBytesOfVersion1) {
  const EntryId id{.request = digest_of("request"), .variant = digest_of("variant")};
  const Entry entry{.label = {.key = {id, "f", "()", {}, {{"target", "sm_90"}}},
                              .compile_time = Duration(5),
                              .created = Duration(7)},
                    .artifact = {id, Duration(5), "code"},
                    .ir = "ir"};
  EXPECT_EQ(to_hex(read_file(bundle_of({entry})).value()),
            "4a4b424e010100000000000000a30000000000000008135652e0fbd6db4a4b4c4201a1f53fbdcf2b52e5"
            "e034181702055f050c59f58a54e39d25af62f81c41bdd854016602282900010674617267657405736d5f"
            "3930000a0e331821b3044803e24a4b415201a1f53fbdcf2b52e5e034181702055f050c59f58a54e39d25"
            "af62f81c41bdd8540a04636f6465ae2d680df43abf6f4a4b54580169724db383bc4a05dcc64a4b425301"
            "a1f53fbdcf2b52e5e034181702055f050c59f58a54e39d25af62f81c41bdd8541d000000000000004400"
            "0000330000000f00000000000000b0ca39d872f175b6");
  EXPECT_EQ(to_hex(digest_of(seal_record(entry))), "bfb875921256c0f3123e4292707d9fab");
}

using Directories = Faulty;

TEST_F(Directories, OneThatOthersCanWriteIsRefusedUnlessTheUserOptsIn) {
  create_directory(directory());
  for (const fs::perms more :
       {fs::perms::group_write, fs::perms::others_write | fs::perms::sticky_bit}) {
    permissions(directory(), fs::perms::owner_all | more);
    const Finished refused = client({"kernels=2"});
    EXPECT_EQ(refused.status, 0);
    EXPECT_THAT(refused.err,
                testing::AllOf(HasSubstr("other users can write"), HasSubstr("JITKEEP_TRUST_DIR")));
    EXPECT_EQ(lines_in(refused.err), 1);
    EXPECT_TRUE(is_empty(directory()));
  }
  EXPECT_EQ(client({"kernels=2"}, {{"JITKEEP_TRUST_DIR", "on"}}).err, "");
  EXPECT_THAT(client({"kernels=2"}, {{"JITKEEP_TRUST_DIR", "on"}}).out, HasSubstr("disk 2"));
  EXPECT_THAT(client({"kernels=2"}).out, HasSubstr("disk 0"));
}

TEST_F(Directories, WhatIsMadeIsPrivateWhateverTheUmask) {
  const mode_t usual = umask(0);
  EXPECT_EQ(client({"kernels=1"}, {{"JITKEEP_DIR", directory() / "with/parents"}}).err, "");
  umask(usual);
  bool has_socket = false;
  for (const auto& file : fs::recursive_directory_iterator(folder.path())) {
    EXPECT_EQ(file.status().permissions() & ~fs::perms::owner_all, fs::perms::none) << file;
    has_socket = has_socket || file.is_socket();
  }
  EXPECT_TRUE(has_socket);
}

class AsStranger : public Faulty {
 protected:
  void SetUp() override {
    permissions(folder.path(), fs::perms::owner_all | fs::perms::others_exec);
    const fs::path worker = built("libexec/jitkeep/jitkeep-mlir");
    const auto has_access = [&] {
      const auto can_run = [](const fs::path& path) { return access(path.c_str(), X_OK) == 0; };
      return setgroups(0, nullptr) == 0 && setgid(kStranger) == 0 && setuid(kStranger) == 0 &&
             can_run(folder.path()) && can_run(worker);
    };
    if (status_of_fork(has_access) != 0)
      GTEST_SKIP() << "it takes root, and a build tree that other users can read";
  }

  Finished stranger(Variables more = {}) const {
    // The checkers of leaks and races cannot look into a process that has changed its user.
    more["LSAN_OPTIONS"] = "detect_leaks=0";
    const Finished finished = client({fmt::format("user={}", kStranger), "kernels=2"}, more);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished;
  }

  void expect_one_warning(const Variables& variables, const std::string& reason) const {
    const Finished finished = stranger(variables);
    EXPECT_THAT(finished.out, HasSubstr("compiles 2,"));
    EXPECT_THAT(finished.err, HasSubstr(reason));
    EXPECT_EQ(lines_in(finished.err), 1) << finished.err;
  }
};

TEST_F(AsStranger, NoHomeNoAccountOrAReadOnlyDirectoryCostsOneWarning) {
  expect_one_warning({{"JITKEEP_DIR", ""}, {"XDG_CACHE_HOME", ""}, {"HOME", ""}},
                     "set JITKEEP_DIR");
  expect_one_warning({}, "Permission denied");
  create_directory(directory());
  ASSERT_EQ(chown(directory().c_str(), kStranger, kStranger), 0);
  permissions(directory(), fs::perms::owner_read | fs::perms::owner_exec);
  expect_one_warning({}, "Permission denied");
  permissions(directory(), fs::perms::owner_all);
  EXPECT_EQ(stranger().err, "");
  EXPECT_THAT(stranger().out, HasSubstr("disk 2"));
  EXPECT_THAT(client({"kernels=2"}).err, HasSubstr("belongs to another user"));
}

TEST_F(AsStranger, AReadOnlyCopyOfRootsGivesHits) {
  ASSERT_EQ(client({"kernels=2"}).err, "");
  kill_store();
  ASSERT_EQ(run({"chmod", "-R", "a+rX", directory()}).status, 0);
  const Finished reader = stranger();
  EXPECT_THAT(reader.out, HasSubstr("disk 2"));
  EXPECT_EQ(reader.err, "");
}

TEST_F(AsStranger, AFileThatCannotBeOpenedIsKept) {
  create_directory(directory());
  permissions(directory(), fs::perms::owner_all);
  ASSERT_EQ(chown(directory().c_str(), kStranger, kStranger), 0);
  ASSERT_EQ(stranger().err, "");
  const fs::path path = directory() / "store-v1";
  const pid_t pid =
      store::Connection::open({path, default_helper_directory(), store::Trust::anyone}).store_pid();
  kill(pid, SIGKILL);
  ASSERT_TRUE(eventually([&] { return !store::Directory(path, store::Trust::anyone).connect(); }));

  const fs::path file = path / store::kDatabaseFolder / "CURRENT";
  permissions(file, fs::perms::none);
  expect_one_warning({}, "CURRENT: Permission denied");
  permissions(file, fs::perms::owner_read);
  EXPECT_THAT(stranger().out, HasSubstr("disk 2"));
}

TEST_F(AsStranger, UsersWhoOptInToOneDirectoryGetAStoreEach) {
  create_directory(directory());
  permissions(directory(), fs::perms::all);
  const Variables trusting{{"JITKEEP_TRUST_DIR", "on"}};
  EXPECT_EQ(client({"kernels=2"}, trusting).err, "");
  expect_one_warning({}, "belongs to another user");
  EXPECT_EQ(stranger(trusting).err, "");
  EXPECT_THAT(stranger(trusting).out, HasSubstr("disk 2"));
  EXPECT_EQ(files_in(directory()), 2);
}

}  // namespace
}  // namespace jitkeep::test
