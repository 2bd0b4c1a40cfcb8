// What damage to the database's files costs.
#include <gmock/gmock.h>

#include <map>
#include <random>

#include "cache/server/shelf.h"
#include "entries.h"
#include "support/bit_flip.h"
#include "support/temporary_directory.h"

namespace jitkeep::store {
namespace {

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
      Shelf shelf(original.path());
      for (const int end = std::min(start + 90, kEntries); start < end; ++start)
        shelf.put(numbered(start));
      if (start > 90) continue;
      for (int number = -kErased; number < 0; ++number)
        shelf.erase(std::array{test::id_of(number)});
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
    Shelf shelf(copy.path());
    const auto as_a_client = [&](const auto& request) {
      try {
        return request();
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("was damaged"));
        ++cost.warnings;
        return request();
      }
    };
    as_a_client([&] { return shelf.compact(0); });  // It reads everything.
    for (int number = 0; number < kEntries; ++number) {
      const auto found = shelf.fetch(test::id_of(number));
      cost.lost += found ? 0 : 1;
      EXPECT_TRUE(!found || found->bytes == artifact(number));
    }
    EXPECT_TRUE(shelf.put(numbered(kEntries)));
    EXPECT_EQ(shelf.list({}).size(), shelf.totals().entries);
    EXPECT_EQ(shelf.totals().entries, kEntries + 1 - cost.lost);
    return cost;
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

TEST_F(Repair, AFlippedBitLowersNoLimit) {
  Shelf(original.path()).set_limit(10_GiB);
  Bytes record = read_file(original / kLimitFile).value();
  flip_bit(record, 50);
  replace_file(original / kLimitFile, record);
  EXPECT_EQ(Shelf(original.path()).limit(), 10_GiB);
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
