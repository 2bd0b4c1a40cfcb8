// cachectl export, import, verify and prune, and programs that run from what they made.
#include <random>

#include "cache/disk/client/connection.h"
#include "fixture.h"
#include "helpers/entries.h"
#include "helpers/text_cache.h"
#include "support/files/install_layout.h"

namespace jitkeep::test {
namespace {

namespace fs = std::filesystem;

class Bundles : public Cachectl {
 protected:
  /// A deployment: the library and the bundle, with no helper program.
  Config bare(Config more = {}) const {
    more.bundles = std::vector{bundle};
    more.directory = folder / "never made";
    if (!more.helper_directory) more.helper_directory = folder / "no helpers";
    return more;
  }

  void flip_a_bit_at(std::string_view text) const {
    Bytes bytes = read_file(bundle).value();
    bytes.at(bytes.find(text)) ^= 1;
    replace_file(bundle, bytes);
  }

  fs::path bundle = folder / "kernels.jkb";
};

TEST_F(Bundles, ServeADeploymentWithNoHelperUnderAnotherPathUserAndTime) {
  call("norm", 3);
  call("norm", 4);
  EXPECT_EQ(ask({"export", bundle})["entries"], 2);
  create_directory(folder / "image");
  rename(std::exchange(bundle, folder / "image/other name"), folder / "image/other name");
  last_write_time(bundle, last_write_time(bundle) - std::chrono::years(30));
  permissions(bundle, fs::perms::owner_read | fs::perms::others_read);
  ASSERT_TRUE(geteuid() != 0 || chown(bundle.c_str(), 54'321, 54'321) == 0);

  testing::internal::CaptureStderr();
  runtime = Runtime(bare());
  call("renamed", 3);
  call("renamed", 4);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(runtime.stats().bundle_hits, 2U);
  EXPECT_FALSE(exists(folder / "never made"));
}

TEST_F(Bundles, SayWhenTheyAreForAnotherTargetAndServeAFleetThatNamesIt) {
  runtime = Runtime({.directory = directory, .target = "x86-64"});
  call("norm", 3);
  EXPECT_EQ(ask({"export", bundle})["targets"], json({{"x86-64", 1}}));
  const auto call_for = [&](const char* target) {
    runtime = Runtime(
        bare({.disk_limit = 0, .helper_directory = default_helper_directory(), .target = target}));
    testing::internal::CaptureStderr();
    call("norm", 3);
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_THAT(call_for("x86-64-v2"), HasSubstr("target x86-64, but this process needs x86-64-v2"));
  EXPECT_EQ(runtime.stats().compiles, 1U);
  EXPECT_EQ(call_for("x86-64"), "");
  EXPECT_EQ(runtime.stats().bundle_hits, 1U);
}

TEST_F(Bundles, AreChosenByNameOrAgeAndReplaceNothingButABundle) {
  call("encoder", 3);
  call("decoder", 4);
  call("loss", 5);
  EXPECT_EQ(ask({"export", bundle, "--function", "*coder"})["entries"], 2);
  EXPECT_EQ(ask({"export", bundle, "--newer-than", "1d"})["entries"], 3);
  EXPECT_THAT(cachectl({"export", bundle, "--older-than", "1d"}).err,
              HasSubstr("nothing was written"));
  EXPECT_EQ(ask({"verify", bundle})["checked"], 3);
  EXPECT_EQ(cachectl({"export", bundle, "--older-than", "a while"}).status, 2);

  replace_file(bundle, "my notes");
  EXPECT_THAT(cachectl({"export", bundle}).err, HasSubstr("is not a bundle"));
  EXPECT_THAT(cachectl({"import", bundle}).err, HasSubstr("is not a bundle"));
  EXPECT_EQ(read_file(bundle), "my notes");
}

TEST_F(Bundles, GiveAnImportTheirWholeEntriesAndNameTheOthers) {
  call("first", 3);
  call("second", 4);
  ask({"export", bundle});
  flip_a_bit_at("second");
  EXPECT_EQ(cachectl({"verify", bundle}).status, 1);

  directory = folder / "other";
  const Finished imported = cachectl({"import", bundle});
  EXPECT_EQ(imported.status, 1);
  EXPECT_THAT(imported.out, AllOf(HasSubstr("Imported 1 entry"), HasSubstr("left out")));
  EXPECT_THAT(cachectl({"import", bundle}).out, HasSubstr("had 1 already"));
  runtime = Runtime({.directory = directory});
  call("first", 3);
  EXPECT_EQ(runtime.stats().disk_hits, 1U);
}

TEST_F(Bundles, ThatDoNotFitUnderTheDiskLimitSaySo) {
  text_cache(runtime, "large").get_or_build(0, [] { return std::string(1 << 20, 'x'); });
  ask({"export", bundle});
  directory = folder / "other";
  const Finished imported = cachectl({"import", bundle}, {{"JITKEEP_DISK_LIMIT", "1M"}});
  EXPECT_EQ(imported.status, 1);
  EXPECT_THAT(imported.out, HasSubstr("no room under the disk limit"));
}

class Upkeep : public Cachectl {
 protected:
  store::Connection store() const {
    return store::Connection::open({store::store_path(directory), default_helper_directory()});
  }

  /// Of 20,000 bytes each, which do not compress.
  void fill(const std::string& function, int first, int end) const {
    store::Connection connection = store();
    for (int number = first; number < end; ++number) {
      Artifact artifact{.id = id_of(number), .payload = Bytes(20'000, 0)};
      std::ranges::generate(artifact.payload, std::minstd_rand(number + 1));
      connection.ask(store::Put{{.key = key_of(artifact.id, function), .created = unix_time()},
                                seal_record(artifact),
                                ""});
    }
  }
};

TEST_F(Upkeep, VerifyRemovesWhatIsDamagedAndThenFindsNothing) {
  call("norm", 3);
  store().ask(store::Put{{.key = key_of(id_of(1), "spoilt")}, "not an artifact", ""});
  const Finished found = cachectl({"verify"});
  EXPECT_EQ(found.status, 1);
  EXPECT_THAT(found.out, AllOf(HasSubstr("Checked 2 entries"), HasSubstr("of spoilt")));
  EXPECT_EQ(ask({"verify"}), json({{"checked", 1}, {"problems", json::array()}}));
}

TEST_F(Upkeep, PruningLowersRealDiskUse) {
  fill("old", 0, 200);
  fill("new", 200, 400);
  const auto on_disk = [&] { return blocks_of(store::store_path(directory)).value; };
  ASSERT_GT(on_disk(), 8'000'000U);
  EXPECT_EQ(cachectl({"prune"}).status, 2);
  EXPECT_EQ(ask({"prune", "--older-than", "1h"})["removed"]["entries"], 0);
  EXPECT_EQ(ask({"prune", "--name", "old", "--dry-run"})["disk"]["entries"], 400);
  EXPECT_EQ(ask({"prune", "--name", "old"})["removed"]["entries"], 200);
  EXPECT_LT(on_disk(), 4'500'000U);

  EXPECT_GT(ask({"prune", "--max-size", "1MB"})["disk"]["entries"], 35);
  EXPECT_LT(on_disk(), 1'020'000U);
  EXPECT_TRUE(store().ask(store::Get{id_of(399)})) << "the newest stay";
}

TEST_F(Upkeep, ASmallerLimitEvictsOnlyWhenItIsAskedFor) {
  fill("old", 0, 200);
  EXPECT_EQ(cachectl({"prune", "--limit", "10"}).status, 2);
  EXPECT_EQ(
      ask({"prune", "--older-than", "1h"}, {{"JITKEEP_DISK_LIMIT", "2MiB"}})["disk"]["entries"],
      200);
  const json pruned = ask({"prune", "--limit", "2MiB"});
  EXPECT_GT(pruned["disk"]["entries"], 20);
  EXPECT_EQ(pruned["removed"]["entries"].get<int>() + pruned["disk"]["entries"].get<int>(), 200);
  EXPECT_LT(blocks_of(store::store_path(directory)), 2_MiB);
  EXPECT_EQ(ask({"stats"})["disk"]["limit"], (2_MiB).value);
}

TEST_F(Upkeep, ALargeEntryIsExportedImportedVerifiedAndPruned) {
  Artifact artifact{.id = id_of(1), .payload = Bytes(5'000'000, 0)};
  std::ranges::generate(artifact.payload, std::minstd_rand(1U + GTEST_FLAG_GET(random_seed)));
  ASSERT_TRUE(store().put({.key = key_of(artifact.id, "large")}, seal_artifact(artifact), ""));
  ask({"export", folder / "large.jkb"});
  directory = folder / "other";
  EXPECT_EQ(ask({"import", folder / "large.jkb"})["entries"], 1);
  EXPECT_TRUE(store().ask(store::Get{artifact.id}) == seal_record(artifact));
  EXPECT_EQ(ask({"verify"})["checked"], 1);
  EXPECT_GT(ask({"prune", "--name", "large"})["removed"]["bytes"], 5'000'000);
  EXPECT_LT(blocks_of(store::store_path(directory)), 200_KiB);
}

TEST_F(Upkeep, ConfigShowsNoSecret) {
  for (const std::vector<std::string>& words :
       {std::vector<std::string>{"config"}, {"config", "--json"}}) {
    const Finished shown = cachectl(words, {{"JITKEEP_REMOTE", "redis://me:hunter2@127.0.0.1:1"},
                                            {"JITKEEP_REMOTE_SECRET", "hunter3"}});
    EXPECT_THAT(shown.out + shown.err,
                AllOf(HasSubstr("***@127.0.0.1:1"), Not(HasSubstr("hunter"))));
  }
}

}  // namespace
}  // namespace jitkeep::test
