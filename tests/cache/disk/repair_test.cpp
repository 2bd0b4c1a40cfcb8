// What damage to the database's files costs.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <map>
#include <random>

#include "cache/disk/server/bounded_store.h"
#include "cache/disk/server/database/database_files.h"
#include "helpers/entries.h"
#include "helpers/sanitized.h"
#include "support/encoding/bit_flip.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::store {
namespace {

/// Takes all of this process's descriptors but a few.
class Shortage {
 public:
  explicit Shortage(std::size_t left) {
    getrlimit(RLIMIT_NOFILE, &usual_);
    const rlimit few{.rlim_cur = 128, .rlim_max = usual_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &few);
    while (UniqueFd file{open("/dev/null", O_RDONLY | O_CLOEXEC)})
      taken_.push_back(std::move(file));
    taken_.resize(taken_.size() - left);
  }
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;
  ~Shortage() { setrlimit(RLIMIT_NOFILE, &usual_); }

 private:
  rlimit usual_{};
  std::vector<UniqueFd> taken_;
};

/// A store with entries in several tables and in its log, and with some that were erased.
class Repair : public testing::Test {
 protected:
  static constexpr int kEntries = 240;
  static constexpr int kErased = 10;
  /// The smallest records that an entry cannot do without are its labels.
  static constexpr int kEntriesInABlock = 40;

  struct Cost {
    int lost = 0;
    int warnings = 0;
  };

  static Bytes artifact(int number) { return Bytes(500, 'x') + std::to_string(number); }
  static Put numbered(int number) {
    return {{.key = test::key_of(test::id_of(number))}, artifact(number), "ir"};
  }

  void SetUp() override {
    for (int start = -kErased; start < kEntries;) {
      BoundedStore store(original.path());
      for (const int end = std::min(start + 90, kEntries); start < end; ++start)
        store.put(numbered(start));
      if (start > 90) continue;
      for (int number = -kErased; number < 0; ++number)
        store.erase(std::array{test::id_of(number)});
    }
    for (const auto& file : std::filesystem::directory_iterator(original / kDatabaseFolder)) {
      if (file.file_size() > 0) files.push_back(file.path().filename());
    }
    std::ranges::sort(files);
  }

  /// Also checks that the store is consistent afterwards, and takes entries again.
  Cost cost_of(const std::filesystem::path& name,
               const std::function<void(const std::filesystem::path&)>& damage) const {
    const TemporaryDirectory copy;
    std::filesystem::copy(original.path(), copy.path(), std::filesystem::copy_options::recursive);
    damage(copy / kDatabaseFolder / name);

    Cost cost;
    BoundedStore store(copy.path());
    const auto as_a_client = [&](const auto& request) {
      try {
        return request();
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("was damaged"));
        ++cost.warnings;
        return request();
      }
    };
    as_a_client([&] { return store.compact(0); });  // It reads everything.
    const Cost afterwards = cost_of_fetching(store);
    EXPECT_EQ(afterwards.warnings, 0);
    cost.lost = afterwards.lost;
    EXPECT_TRUE(store.put(numbered(kEntries)));
    EXPECT_EQ(store.list({}).size(), store.totals().entries);
    EXPECT_EQ(store.totals().entries, kEntries + 1 - cost.lost);
    return cost;
  }

  static Cost cost_of_fetching(BoundedStore& store) {
    Cost cost;
    for (int number = 0; number < kEntries && cost.warnings < 2;) {
      try {
        const auto found = store.fetch(test::id_of(number));
        cost.lost += found ? 0 : 1;
        EXPECT_TRUE(!found || found->bytes == artifact(number));
        ++number;
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("was damaged"));
        ++cost.warnings;
      }
    }
    return cost;
  }

  std::filesystem::path manifest() const {
    return *std::ranges::find_if(
        files, [](const auto& name) { return name.native().starts_with("MANIFEST"); });
  }

  Cost cost_of_flip(const std::filesystem::path& name, std::size_t bit) const {
    return cost_of(name, [&](const std::filesystem::path& file) {
      Bytes content = read_file(file).value();
      flip_bit(content, bit);
      replace_file(file, content);
    });
  }

  std::size_t bits_in(const std::filesystem::path& name) const {
    return 8 * file_size(original / kDatabaseFolder / name);
  }

  TemporaryDirectory original;
  std::vector<std::filesystem::path> files;
  std::minstd_rand random{1U + GTEST_FLAG_GET(random_seed)};
};

TEST_F(Repair, OneFlippedBitCostsAtMostItsBlockAndOneWarning) {
  for (const std::filesystem::path& name : files) {
    const bool is_table = name.extension() == ".sst";
    const bool is_log = name.extension() == ".log" || name.native().starts_with("MANIFEST");
    const std::size_t bits = bits_in(name);
    for (int round = 0; round < (is_table || is_log ? 9 : 1); ++round) {
      // A table ends in its index, its properties and its footer.
      const std::size_t within = std::array<std::size_t, 3>{bits, 16'000, 424}.at(round % 3);
      const std::size_t bit = bits - 1 - random() % std::min(bits, within);
      SCOPED_TRACE(fmt::format("bit {} of {} in {}", bit, bits, name.native()));
      const auto [lost, warnings] = cost_of_flip(name, bit);
      EXPECT_LE(lost, is_table ? kEntriesInABlock : 0);
      EXPECT_LE(warnings, 1);
      EXPECT_GE(warnings, lost > 0 || is_log ? 1 : 0);
    }
  }
}

TEST_F(Repair, OneFlippedBitOfAReadOnlyCopyCostsNoMore) {
  for (const std::filesystem::path& name : files) {
    const std::size_t bits = bits_in(name);
    for (const std::size_t within : {bits, std::size_t{16'000}, std::size_t{424}}) {
      const TemporaryDirectory copy;
      std::filesystem::copy(original.path(), copy.path(), std::filesystem::copy_options::recursive);
      const std::size_t bit = bits - 1 - random() % std::min(bits, within);
      SCOPED_TRACE(fmt::format("bit {} of {} in {}", bit, bits, name.native()));
      Bytes content = read_file(copy / kDatabaseFolder / name).value();
      flip_bit(content, bit);
      replace_file(copy / kDatabaseFolder / name, content);

      BoundedStore store(copy.path(), Mode::read_only);
      const auto [lost, warnings] = cost_of_fetching(store);
      EXPECT_LE(lost, name.extension() == ".sst" ? kEntriesInABlock : 0);
      EXPECT_LE(warnings, 1);
      EXPECT_THROW(store.put(numbered(kEntries)), Error);
      EXPECT_TRUE(read_file(copy / kDatabaseFolder / name) == content);
    }
  }
}

TEST_F(Repair, ALackOfDescriptorsCostsNoEntryEvenDuringARebuild) {
  if (test::kSanitized) GTEST_SKIP() << "the sanitizers need descriptors of their own";
  for (const std::filesystem::path& lacking : {std::filesystem::path("nothing"), manifest()}) {
    for (std::size_t left = 0; left < 10; ++left) {
      SCOPED_TRACE(fmt::format("{} descriptors, without {}", left, lacking.native()));
      const Cost cost = cost_of(lacking, [&](const std::filesystem::path& file) {
        const bool is_damaged = remove(file);
        BoundedStore store(file.parent_path().parent_path());
        const Shortage shortage(left);
        for (int attempt = 0; attempt < 3; ++attempt) {
          try {
            store.compact(0);
          } catch (const Error& error) {
            EXPECT_TRUE(is_damaged || error.code() == ErrorCode::system) << error.what();
          }
        }
      });
      EXPECT_EQ(cost.lost, 0);
    }
  }
}

TEST_F(Repair, ALogsLengthIsNotTakenForItsEnd) {
  for (const std::filesystem::path& name : files) {
    if (!name.native().starts_with("MANIFEST")) continue;
    const auto [lost, warnings] = cost_of_flip(name, 5 * 8 + 6);  // 16 KiB longer
    EXPECT_EQ(lost, 0);
    EXPECT_EQ(warnings, 1);
  }
}

TEST_F(Repair, AWriteThatAKillCutShortIsNoDamage) {
  const auto log =
      std::ranges::find_if(files, [](const auto& name) { return name.extension() == ".log"; });
  ASSERT_NE(log, files.end());
  const auto [lost, warnings] = cost_of(
      *log, [](const std::filesystem::path& file) { resize_file(file, file_size(file) - 100); });
  EXPECT_EQ(lost, 1);
  EXPECT_EQ(warnings, 0);
}

TEST_F(Repair, ARuinedFileCostsOnlyWhatItHeld) {
  using Path = std::filesystem::path;
  const std::map<std::string, void (*)(const Path&)> ruins{
      {"deleted", [](const Path& file) { remove(file); }},
      {"zeroed in the middle", [](const Path& file) {
         Bytes content = read_file(file).value();
         const std::size_t count = std::min<std::size_t>(content.size() / 4, 512);
         replace_file(file, content.replace(content.size() / 2, count, count, '\0'));
       }}};
  for (const Path& name : files) {
    for (const auto& [how, ruin] : ruins) {
      if (how == "deleted" && name.extension() == ".log") continue;
      SCOPED_TRACE(name.native() + " " + how);
      const auto [lost, warnings] = cost_of(name, ruin);
      const bool held_entries = name.extension() == ".sst" || name.extension() == ".log";
      EXPECT_LE(lost, !held_entries ? 0 : how == "deleted" ? kEntries - 70 : 2 * kEntriesInABlock);
      EXPECT_LE(warnings, 1);
      EXPECT_GE(warnings, lost > 0 ? 1 : 0);
    }
  }
}

TEST(Rebuild, KeepsTheLatestOfEveryEntryInADatabaseOfSeveralLevels) {
  const TemporaryDirectory folder;
  std::map<int, Bytes> expected;
  {
    BoundedStore store(folder.path());
    store.set_limit(16_MiB);
    std::minstd_rand random(1U + GTEST_FLAG_GET(random_seed));
    for (int step = 0; step < 1200; ++step) {
      const int number = static_cast<int>(random() % 500);
      if (step % 4 == 0) {
        store.erase(std::array{test::id_of(number)});
        expected.erase(number);
      } else {
        expected[number] = Bytes(step < 1199 ? 3000 : 70'000, 'x') + std::to_string(step);
        store.put({{.key = test::key_of(test::id_of(number))}, expected[number], ""});
      }
    }
  }
  for (const auto& file : std::filesystem::directory_iterator(folder / kDatabaseFolder)) {
    if (file.path().filename().native().starts_with("MANIFEST")) remove(file);
  }
  BoundedStore store(folder.path());
  EXPECT_THROW(store.totals(), Error);
  EXPECT_EQ(store.totals().entries, expected.size());
  for (const auto& [number, artifact] : expected)
    ASSERT_TRUE(store.fetch(test::id_of(number)).value().bytes == artifact) << number;
}

void damage_and_repair_the_block_of_b(const std::filesystem::path& database) {
  for (const auto& file : std::filesystem::directory_iterator(database)) {
    if (file.path().extension() != ".sst") continue;
    Bytes content = read_file(file).value();
    replace_file(file, content.replace(content.rfind(Bytes(100, 'b')), 6, "damage"));
  }
  repair_tables(database);
}

TEST(EmptiedBlocks, MayEndWithTheSameKeyInTwoTables) {
  const TemporaryDirectory folder;
  for (const char* const value : {"old", "new"}) {
    Database database(folder.path(), 1_GiB);
    database.write({{"a", Bytes(5000, 'a')}, {"b", value + Bytes(5000, 'b')}, {"c", value}});
    database.flush();
    if (*value == 'o') database.compact("a", "d");
  }
  damage_and_repair_the_block_of_b(folder.path());
  Bytes keys;
  Database(folder.path(), 1_GiB).scan("", "", [&](ByteView key, ByteView /*value*/) {
    keys += key;
    return true;
  });
  EXPECT_EQ(keys, "ac");
}

TEST(EmptiedBlocks, MayBeInATableThatARewriteMade) {
  const TemporaryDirectory folder;
  const std::filesystem::path path = folder / "db";
  Database(path, 1_GiB).write({{"a", Bytes(5000, 'a')}, {"b", Bytes(5000, 'b')}, {"c", "c"}});
  ASSERT_TRUE(Database::rewrite(path, 1_GiB, [](ByteView /*key*/) { return true; }));
  damage_and_repair_the_block_of_b(path);
  const Database database(path, 1_GiB);
  EXPECT_EQ(database.get("b"), std::nullopt);
  EXPECT_EQ(database.get("c"), "c");
}

TEST_F(Repair, AFlippedBitLowersNoLimit) {
  BoundedStore(original.path()).set_limit(10_GiB);
  Bytes record = read_file(original / kLimitFile).value();
  flip_bit(record, 50);
  replace_file(original / kLimitFile, record);
  EXPECT_EQ(BoundedStore(original.path()).limit(), 10_GiB);
}

TEST_F(Repair, TablesAreOfTheFormatThatEveryBuildReads) {
  int tables = 0;
  for (const std::filesystem::path& name : files) {
    if (name.extension() != ".sst") continue;
    ++tables;
    EXPECT_THAT(to_hex(read_file(original / kDatabaseFolder / name).value()),
                testing::EndsWith("05000000f7cff485b741e288"));
  }
  EXPECT_GT(tables, 0);
}

}  // namespace
}  // namespace jitkeep::store
