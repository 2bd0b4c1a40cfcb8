// What the store keeps in its files: formats, the disk limit, eviction and damage.
#include "cache/disk/server/bounded_store.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <map>

#include "cache/disk/directory.h"
#include "cache/disk/server/database/open_attempt.h"
#include "helpers/entries.h"
#include "helpers/eventually.h"
#include "helpers/process.h"
#include "helpers/sanitized.h"
#include "support/files/temporary_directory.h"
#include "support/process/signal_mask.h"

namespace jitkeep::store {
namespace {

namespace fs = std::filesystem;
using test::blocks_of;
using test::id_of;

Put entry(const EntryId& id, std::size_t size = 1000, const std::string& function = "layer") {
  return {.label = {.key = test::key_of(id, function), .created = unix_time()},
          .artifact = Bytes(size, 'x'),
          .ir = {}};
}

// A failure here means that existing caches would be misread: see docs/formats.md.
TEST(Formats, KeepTheExactBytesOfVersion1) {
  EntryId id;
  id.request.bytes.fill('\x11');
  id.variant.bytes.fill('\x22');
  const Label label{.key = {id, "f", "sig", {{"n", "1"}}, {{"t", "v", true}}},
                    .compile_time = Duration(300),
                    .created = Duration(0x0102)};
  const jitkeep::TemporaryDirectory folder;
  {
    BoundedStore store(folder.path());
    store.set_limit(1_MiB);
    store.put({label, seal_record(Artifact{id, Duration(300), "code"}), "ir"});
  }
  std::map<std::string, std::string> stored;
  Database(folder / kDatabaseFolder, 1_MiB).scan("", "", [&](ByteView key, ByteView value) {
    stored[key[0] + to_hex(key.substr(1))] = to_hex(value);
    return true;
  });

  const std::string ids = std::string(32, '1') + std::string(32, '2');
  const std::map<std::string, std::string> expected{
      {"a" + ids, "4a4b415201" + ids + "d80404636f6465" + "2f6e7553a820a756"},
      {"i" + ids, std::string("4a4b49520128b52ffd20021100006972") + "77577345397c53af"},
      {"l" + ids,
       "4a4b4c4201" + ids + "01660373696701016e013100010174017601d8048404" + "1427fc2bd48a9beb"},
      {"nb3b2b50bf19ad7d533c155909ff3ba9afffffffffffffefd" + ids, ""},
      {"q" + ids, "4a4b515501808040dfca1b30b417744a"},
      {"t", "4a4b544f0101df02caf1ce17651fd154"},
      {"u" + ids, "4a4b555301df02d80400840466971b5e45e44727"}};
  EXPECT_EQ(stored, expected);
  EXPECT_EQ(to_hex(read_file(folder / "limit").value_or("")), "4a4b4c4d018080400cf986714920b978");
  EXPECT_EQ(store_path(folder.path()), folder / "store-v1");
}

TEST(Formats, KeepTheExactBytesOfAHistory) {
  EXPECT_EQ(to_hex(seal_record(History{{300}, Duration(1), {Duration(2), Duration(3)}})),
            "4a4b484901ac020202040621e879a8b112452e");
}

TEST(Formats, KeepTheNumbersOfRequestsInProtocol1) {
  const std::vector<Request> requests{
      Hello(),    Fetch(),   Put(),      Related(),     List(),        Inspect(),     GetTotals(),
      SetLimit(), Clear(),   Register(), SendCommand(), Get(),         FieldValues(), Erase(),
      Compact(),  GetRuns(), PutLarge(), PutPart(),     LimitWrites(), TakeOver()};
  for (std::size_t i = 0; i < requests.size(); ++i) EXPECT_EQ(requests[i].index(), i);
  EXPECT_EQ(to_hex(encode(Request(Hello()))), "0001");
  EXPECT_EQ(to_hex(encode(Answer<Hello>(Failure{"no"}))), "01026e6f");
}

TEST(BoundedStore, MakesNoDatabaseUntilItHasSomethingToHold) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore store(folder.path());
  EXPECT_FALSE(store.fetch(id_of(1)));
  EXPECT_EQ(store.totals().limit, kDefaultDiskLimit);
  EXPECT_TRUE(is_empty(folder.path()));
  store.put(entry(id_of(1), 5000));
  EXPECT_LT(disk_usage(folder / kDatabaseFolder), 128_KiB);
}

TEST(BoundedStore, CountsAReplacedEntryOnce) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore store(folder.path());
  store.put(entry(id_of(1), 1000));
  store.put(entry(id_of(1), 2000));
  EXPECT_EQ(store.fetch(id_of(1)).value().bytes, Bytes(2000, 'x'));
  EXPECT_EQ(store.totals().entries, 1U);
  store.erase(std::array{id_of(1)});
  store.erase(std::array{id_of(1)});
  EXPECT_EQ(store.totals().entries, 0U);
  EXPECT_EQ(store.totals().entry_bytes, ByteCount{});
}

TEST(BoundedStore, ListsEveryEntryOnceAcrossPages) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore store(folder.path());
  std::vector<EntryId> stored;
  for (int n = 0; n < 1100; ++n) store.put(entry(stored.emplace_back(id_of(n)), 1));
  std::vector<EntryId> listed;
  for (auto page = store.list({}); !page.empty(); page = store.list({listed.back()})) {
    for (const EntrySummary& summary : page) listed.push_back(summary.label.key.id);
  }
  std::ranges::sort(stored);
  EXPECT_TRUE(listed == stored);
}

TEST(BoundedStore, RelatesVariantsFirstAndThenTheFunctionsNewestEachOnce) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore store(folder.path());
  for (const int n : {1, 2, 3}) store.put(entry(id_of(n)));
  store.put(entry(id_of(4), 1000, "unrelated"));
  std::vector<EntryId> found;
  for (const auto& key : store.related({id_of(2).request, "layer"})) found.push_back(key.id);
  EXPECT_THAT(found, testing::ElementsAre(id_of(2), id_of(3), id_of(1)));

  for (int n = 0; n < 40; ++n) store.put(entry(id_of(2, std::to_string(n))));
  EXPECT_EQ(store.related({id_of(2).request, "layer"}).size(), 32U);
}

TEST(BoundedStore, KeepsRealDiskUseUnderTheLimitWhateverTheSizes) {
  struct Case {
    ByteCount limit;
    std::size_t size;
    int writes;
  };
  for (const auto& [limit, size, writes] : {Case{160_KiB, 1, 600}, Case{1_MiB, 5000, 400},
                                            Case{4_MiB, 120'000, 50}, Case{4_MiB, 700'000, 20}}) {
    const jitkeep::TemporaryDirectory folder;
    BoundedStore store(folder.path());
    store.set_limit(limit);
    for (int n = 0; n < writes; ++n) {
      ASSERT_TRUE(store.put(entry(id_of(n), size)));
      ASSERT_TRUE(store.fetch(id_of(n)));
      store.save_hits();
      ASSERT_LE(blocks_of(folder.path()).value, limit.value) << n << " entries of " << size;
    }
    EXPECT_GT(store.totals().entry_bytes.value, limit.value / 8) << "entries of " << size;
  }
}

TEST(BoundedStore, RefusesAnEntryThatDoesNotFitTheLimit) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore store(folder.path());
  store.set_limit(1_MiB);
  EXPECT_TRUE(store.put(entry(id_of(1))));
  EXPECT_FALSE(store.put(entry(id_of(2), 600'000)));
  EXPECT_TRUE(store.fetch(id_of(1)));
}

TEST(BoundedStore, GivesBackDiskAndKeepsTheLatestUsedWhenItsLimitFalls) {
  const jitkeep::TemporaryDirectory folder;
  {
    BoundedStore store(folder.path());
    for (int n = 0; n < 200; ++n) store.put(entry(id_of(n), 220'000));
    store.fetch(id_of(0));
    store.save_hits();
  }
  BoundedStore store(folder.path());
  // Large enough to be compacted in slices, and then small enough for one go.
  for (const ByteCount limit : {40_MiB, 4_MiB}) {
    store.set_limit(limit);
    EXPECT_LE(blocks_of(folder.path()).value, limit.value);
    EXPECT_GT(store.totals().entry_bytes.value, limit.value / 4);
    EXPECT_TRUE(store.fetch(id_of(0)) && store.fetch(id_of(199)));
    EXPECT_FALSE(store.fetch(id_of(1)));
  }
  EXPECT_THROW(store.set_limit(1_KiB), Error);
  EXPECT_TRUE(store.fetch(id_of(0)));
}

TEST(BoundedStore, HoldsWritersToTheirOwnLimitAfterAnotherHasRaisedIt) {
  for (const auto& [limit, size] :
       {std::pair(1_MiB, 20'000), {8_MiB, 250'000}, {8_MiB, 1'000'000}}) {
    SCOPED_TRACE(size);
    const jitkeep::TemporaryDirectory folder;
    const int fill = static_cast<int>(limit.value) / size;
    for (int run = 0, n = 1; run < 3; ++run) {
      BoundedStore store(folder.path());
      if (run == 1) store.put(entry(id_of(0)), kDefaultDiskLimit);
      const auto fits = [&] { return blocks_of(folder.path()) <= limit; };
      for (; n <= (run + 1) * fill; ++n) {
        ASSERT_TRUE(store.put(entry(id_of(n), size), limit) && store.fetch(id_of(n)));
        // Compactions are sized by the raised limit, and one in the background may copy it all.
        ASSERT_TRUE(run == 0 ? fits() : test::eventually(fits)) << n;
      }
      EXPECT_GT(store.totals().entry_bytes.value, limit.value / 4);
    }
    EXPECT_TRUE(BoundedStore(folder.path()).fetch(id_of(0)));
  }
}

TEST(BoundedStore, EvictsForAWriterOnlyWhatWasStoredUnderItsLimitOrASmallerOne) {
  const jitkeep::TemporaryDirectory folder;
  {
    BoundedStore store(folder.path());
    for (int n = 0; n < 100; ++n) store.put(entry(id_of(n), 10'000), n < 50 ? 8_MiB : 64_MiB);
    store.put(entry(id_of(100), 10'000), 512_KiB);
    store.put(entry(id_of(101)), 1_MiB);
    store.put(entry(id_of(101)), kDefaultDiskLimit);
    for (int n = 1000; n < 1800; ++n) ASSERT_TRUE(store.put(entry(id_of(n), 5000), 1_MiB));
    for (int n = 0; n < 102; ++n) EXPECT_EQ(store.fetch(id_of(n)).has_value(), n != 100) << n;
    EXPECT_LT(store.totals().entry_bytes, ByteCount{1'050'000} + DiskPlan(1_MiB).capacity());
  }
  EXPECT_LT(Catalog(folder / kDatabaseFolder, 1_MiB).sample({}, 800, 1_MiB).size(), 5 * 70U);
}

TEST(BoundedStore, KeepsWhatItStoresAfterItsDatabaseIsTakenAway) {
  const std::map<std::string, void (*)(const fs::path&)> ways{
      {"deleted", [](const fs::path& database) { remove_all(database); }},
      {"emptied",
       [](const fs::path& database) { remove_all(database), create_directory(database); }},
      {"replaced by a copy", [](const fs::path& database) {
         rename(database, database.parent_path() / "old");
         copy(database.parent_path() / "old", database);
       }}};
  for (const auto& [how, take_away] : ways) {
    SCOPED_TRACE(how);
    const jitkeep::TemporaryDirectory folder;
    {
      BoundedStore store(folder.path());
      store.put(entry(id_of(1)));
      store.fetch(id_of(1));
      take_away(folder / kDatabaseFolder);
      store.save_hits();
      EXPECT_TRUE(store.put(entry(id_of(2))));
    }
    BoundedStore store(folder.path());
    EXPECT_TRUE(store.fetch(id_of(2)));
  }
}

/// As a program would: fetches the entry, or else stores it. Says whether it was a hit.
bool use(BoundedStore& store, int number, Duration compile_time = std::chrono::milliseconds(10)) {
  const bool hit = store.fetch(id_of(number)).has_value();
  if (!hit) {
    Put fresh = entry(id_of(number), 5000);
    fresh.label.compile_time = compile_time;
    store.put(std::move(fresh));
  }
  store.save_hits();
  return hit;
}

TEST(BoundedStore, KeepsACostlyEntryThroughAStreamOfCheapOnes) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore store(folder.path());
  store.set_limit(1_MiB);
  use(store, 0, std::chrono::seconds(10));
  for (int n = 1; n < 300; ++n) use(store, n);
  EXPECT_TRUE(store.fetch(id_of(0)) && store.fetch(id_of(299)));
  EXPECT_FALSE(store.fetch(id_of(1)));
}

TEST(BoundedStore, LearnsALoopThatDoesNotFitThoughItRestartsAllTheTime) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore(folder.path()).set_limit(1_MiB);
  constexpr int kLength = 80;  // It has room for 68.
  int hits = 0;
  for (int start = 0; start < 12 * kLength; start += 40) {
    BoundedStore store(folder.path());
    for (int step = start; step < start + 40; ++step) hits += use(store, step % kLength) ? 1 : 0;
  }
  EXPECT_LT(BoundedStore(folder.path()).totals().entries, kLength * 9U / 10);
  EXPECT_GT(hits, 7 * kLength);
}

TEST(BoundedStore, KeepsAHotSetThroughScansLongerThanItself) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore store(folder.path());
  store.set_limit(1_MiB);
  int hits = 0;
  for (int round = 1; round <= 4; ++round) {
    for (int n = 0; n < 30; ++n) hits += use(store, n) ? 1 : 0;
    for (int n = 0; n < 170; ++n) use(store, 1000 * round + n);
  }
  EXPECT_GE(hits, 2 * 30);
}

TEST(BoundedStore, LetsGoOfOldFavouritesWhenTheProgramChanges) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore store(folder.path());
  store.set_limit(1_MiB);
  for (int step = 0; step < 800; ++step) use(store, step % 80);
  for (int step = 0; step < 4 * 50; ++step) use(store, 100 + step % 50);
  for (int n = 100; n < 150; ++n) ASSERT_TRUE(use(store, n)) << n;
}

TEST(BoundedStore, EvictsTheColdFromEveryRunOfALargeStore) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore store(folder.path());
  store.set_limit(6_MiB);
  for (int n = 0; n < 7000; ++n) {
    store.put(entry(id_of(n)));
    ASSERT_TRUE(store.fetch(id_of(n % 100))) << n;
  }
  ASSERT_GT(store.totals().entries, 2048U);
  for (int n = 100; n < 2000; ++n) ASSERT_FALSE(store.fetch(id_of(n))) << n;
}

TEST(BoundedStore, BoundsItsGhosts) {
  const jitkeep::TemporaryDirectory folder;
  {
    BoundedStore store(folder.path());
    store.set_limit(1_MiB);
    for (int n = 0; n < 800; ++n) use(store, n);
  }
  Catalog catalog(folder / kDatabaseFolder, 1_MiB);
  EXPECT_LE(catalog.sample({}, 800).size(), 5 * catalog.totals().entries);
}

TEST(BoundedStore, GainsNoFilesFromBeingOpened) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore(folder.path()).put(entry(id_of(1)));
  const auto files_after_opening = [&](int times) {
    for (int i = 0; i < times; ++i) EXPECT_TRUE(BoundedStore(folder.path()).fetch(id_of(1)));
    return std::ranges::distance(fs::directory_iterator(folder / kDatabaseFolder));
  };
  const auto early = files_after_opening(3);
  EXPECT_LE(files_after_opening(10), early + 1);
}

TEST(BoundedStore, KeepsAHundredThousandEntriesInFewFiles) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore store(folder.path());
  for (int number = 0; number < test::rounds(100'000); ++number)
    store.put(entry(id_of(number), 200));
  EXPECT_EQ(store.totals().entries, test::rounds(100'000));
  EXPECT_LT(std::ranges::distance(fs::recursive_directory_iterator(folder.path())), 50);
}

TEST(BoundedStore, RecountsWrongTotalsBeforeItEvicts) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore(folder.path()).put(entry(id_of(1)));
  Database(folder / kDatabaseFolder, 1_MiB)
      .write({{"t", seal_record(Catalog::Totals{.entries = 99, .bytes = 5_GiB})}});
  BoundedStore(folder.path()).put(entry(id_of(2)));
  BoundedStore store(folder.path());
  EXPECT_EQ(store.totals().entries, 2U);
  EXPECT_TRUE(store.fetch(id_of(1)));
}

TEST(BoundedStore, CountsEvictsAndClearsLargeEntriesLikeOthers) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore store(folder.path());
  store.set_limit(16_MiB);
  for (int n = 0; n < 3; ++n) ASSERT_TRUE(store.put(entry(id_of(n), 4'000'000)));
  EXPECT_EQ(store.totals().entries, 2U);
  EXPECT_GT(store.totals().entry_bytes.value, 8'000'000U);
  EXPECT_GT(store.totals().disk_bytes.value, 8'000'000U);
  EXPECT_EQ(read_at(store.fetch(id_of(2)).value().file, 0, 5'000'000), Bytes(4'000'000, 'x'));
  store.erase(std::array{id_of(2)});
  EXPECT_LT(blocks_of(folder.path()).value, 4'200'000U);
  store.clear();
  EXPECT_FALSE(exists(folder / kLargeFolder));
}

TEST(BoundedStore, KeepsNothingOfAnUnfinishedUpload) {
  const jitkeep::TemporaryDirectory folder;
  BoundedStore store(folder.path());
  store.set_limit(4_MiB);
  const PutLarge large{entry(id_of(1)).label, 1_MiB, ""};
  for (int round = 0; round < 5; ++round)
    EXPECT_FALSE(store.begin_upload(large)->append(Bytes(1'000'000, 'x')));
  EXPECT_FALSE(store.fetch(id_of(1)));
  EXPECT_EQ(disk_usage(folder / kLargeFolder), ByteCount{});

  // What a killed store leaves.
  replace_file(folder / kLargeFolder / "draft-1", "half");
  replace_file(folder / kLargeFolder / to_hex(encode(id_of(2))), "never listed");
  const jitkeep::TemporaryDirectory copy;
  fs::copy(folder.path(), copy.path(), fs::copy_options::recursive);
  EXPECT_EQ(BoundedStore(copy.path()).totals().entries, 0U);
  EXPECT_FALSE(exists(copy / kLargeFolder));
}

TEST(OpenAttempt, ACrashUnderAUlimitOnMemoryIsNotTheDatabases) {
  const TemporaryDirectory folder;
  for (int death = 0; death < 5; ++death) {
    const int status = test::status_of_fork([&] {
      const rlimit no_core{};
      setrlimit(RLIMIT_CORE, &no_core);
      const rlimit finite{.rlim_cur = rlim_t{1} << 60U, .rlim_max = RLIM_INFINITY};
      setrlimit(RLIMIT_AS, &finite);
      const OpenAttempt attempt(folder.path());
      return std::raise(SIGABRT) == 0;
    });
    ASSERT_EQ(WTERMSIG(status), SIGABRT);
  }
  EXPECT_NO_THROW(OpenAttempt(folder.path()).survive());
}

TEST(OpenAttempt, AFewCrashesCondemnADatabaseButOnlyManyKillsDo) {
  for (const auto& [signal, deaths] : {std::pair(SIGSEGV, 4), {SIGABRT, 4}, {SIGKILL, 64}}) {
    const TemporaryDirectory folder;
    for (int death = 0; death < deaths; ++death) {
      const int status = test::status_of_fork([&] {
        const rlimit no_core{};
        setrlimit(RLIMIT_CORE, &no_core);
        const SignalMask blocked(SIG_SETMASK, all_signals());
        const OpenAttempt attempt(folder.path());
        return std::raise(signal) == 0;
      });
      ASSERT_EQ(WTERMSIG(status), signal);
    }
    EXPECT_THROW(const OpenAttempt attempt(folder.path()), Error);
  }
}

}  // namespace
}  // namespace jitkeep::store
