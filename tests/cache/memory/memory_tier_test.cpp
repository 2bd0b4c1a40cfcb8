// What holds entries inside a process: the memory tier, its signature table and single flight.
#include "cache/memory/memory_tier.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <latch>
#include <map>
#include <random>
#include <thread>

#include "cache/single_flight.h"
#include "helpers/errors.h"
#include "helpers/eventually.h"
#include "numbered_cache.h"
#include "policies/built_in.h"
#include "support/system/machine.h"

namespace jitkeep::test {
namespace {

TEST(MemoryTier, StaysUnderItsBudgetWhateverTheSizes) {
  Cache cache({.bytes = 256_KiB});
  for (std::uint64_t n = 0; n < 5000; ++n) {
    cache.link(n, cache.add(n, {n * 7919 % 50'000}));
    ASSERT_LE(cache.used(), 256_KiB);
    ASSERT_TRUE(cache.hits(n));
  }
  const MemoryTier::Totals totals = cache.tier.totals();
  EXPECT_GT(totals.used, 200_KiB);
  EXPECT_EQ(totals.entries + totals.evictions, 5000U);
  EXPECT_EQ(totals.signatures, totals.entries);
  cache.tier.clear();
  EXPECT_EQ(cache.used(), ByteCount{});
}

TEST(MemoryTier, CountsHitsByKeyAndBySignatureAsUse) {
  Cache cache(kThreeEntries);
  for (const int n : {1, 2, 3}) cache.link(n, cache.add(n));
  EXPECT_TRUE(cache.holds(1));
  in_threads(1, [&](unsigned) { EXPECT_TRUE(cache.hits(2)); });
  cache.add(4);
  EXPECT_EQ(cache.tier.totals().hits, 2U);
  EXPECT_FALSE(cache.holds(3) || cache.hits(3));
  EXPECT_TRUE(cache.holds(1) && cache.holds(2) && cache.holds(4));
}

TEST(MemoryTier, NoticesAHitAfterManyOthers) {
  Cache cache(kThreeEntries);
  for (const int n : {1, 2, 3}) cache.link(n, cache.add(n));
  for (int i = 0; i < 1000; ++i) cache.hits(2 + (i % 2));
  cache.hits(1);
  cache.add(4);
  EXPECT_TRUE(cache.holds(1));
  EXPECT_FALSE(cache.holds(2));
}

TEST(MemoryTier, KeepsNoMoreEntriesThanItsLimit) {
  for (const std::uint64_t limit : {0, 1, 4}) {
    Cache cache({.entries = limit});
    for (int n = 0; n < 10; ++n) cache.link(n, cache.add(n));
    for (std::uint64_t n = 0; n < 10; ++n) EXPECT_EQ(cache.hits(n), n >= 10 - limit);
    EXPECT_EQ(cache.tier.totals().entries, limit);
  }
}

TEST(MemoryTier, KeepsTheFirstOfTwoObjectsUnderOneKey) {
  Cache cache;
  const auto first = cache.add(1);
  cache.add(1);
  EXPECT_EQ(cache.tier.find(key(1)), first);
  EXPECT_EQ(cache.used(), first->charged() + cache.tier.totals().history);
}

TEST(MemoryTier, CountsAnOversizeEntryButNeitherKeepsItNorEvictsForIt) {
  Cache cache(kThreeEntries);
  cache.add(1);
  auto huge = cache.add(2, 1_MiB);
  cache.link(2, huge);
  cache.add(3);
  EXPECT_GT(cache.used(), 1_MiB);
  EXPECT_FALSE(cache.hits(2));
  EXPECT_TRUE(cache.holds(2)) << "while it is in use";
  EXPECT_TRUE(cache.holds(1) && cache.holds(3));
  huge.reset();
  EXPECT_FALSE(cache.holds(2));
  EXPECT_LE(cache.used(), 100_KiB);
}

TEST(MemoryTier, FindsAnEvictedEntryAgainWhileItIsInUse) {
  Cache cache(kThreeEntries);
  auto in_use = cache.add(1);
  for (int number = 2; number < 9; ++number) cache.add(number);
  EXPECT_EQ(cache.tier.find(key(1)), in_use);
  in_use.reset();
  EXPECT_TRUE(cache.holds(1)) << "it is an entry again";
  EXPECT_LE(cache.used(), 100_KiB);
}

TEST(MemoryTier, ErasesOneEntryWithItsSignaturesAndCountsNoEviction) {
  Cache cache(kThreeEntries);
  cache.link(1, cache.add(1));
  cache.add(2);
  cache.tier.erase(key(1));
  cache.tier.erase(key(99));
  EXPECT_FALSE(cache.holds(1) || cache.hits(1));
  cache.add(3);
  cache.add(4);
  EXPECT_EQ(cache.tier.totals().evictions, 0U);
  cache.add(5);
  EXPECT_FALSE(cache.holds(2));
}

TEST(MemoryTier, MakesGoodAnOvershootFromLoadsThatOverlapped) {
  Cache cache(kThreeEntries);
  const Charge constants = cache.tier.charge(30_KiB);
  auto first = cache.load(1, 40_KiB);
  auto second = cache.load(2, 40_KiB);
  EXPECT_GT(cache.used(), 100_KiB);
  cache.tier.insert(key(1), std::move(first), {});
  cache.tier.insert(key(2), std::move(second), {});
  EXPECT_LE(cache.used(), 100_KiB);
  EXPECT_EQ(cache.tier.totals().entries, 1U);
}

TEST(MemoryTier, KeepsRunningObjectAliveAfterEviction) {
  Cache cache({.entries = 1});
  cache.link(1, cache.add(1));
  const std::weak_ptr object = cache.tier.find(key(1));
  {
    const MemoryTier::ReadGuard running = cache.tier.read(signature_key(1));
    in_threads(1, [&](unsigned) {
      cache.add(2);
      EXPECT_FALSE(cache.hits(1));
    });
    EXPECT_FALSE(object.expired());
    EXPECT_EQ(running.as<NumberedSignature>().kernel->number, 1U);
    EXPECT_GT(cache.used(), 60_KiB);
  }
  EXPECT_TRUE(object.expired());
}

TEST(MemoryTier, FreesAClearedObjectWhenItsLastUserLeaves) {
  Cache cache;
  cache.link(1, cache.add(1));
  const std::weak_ptr object = cache.tier.find(key(1));
  std::latch pinned(1);
  std::latch cleared(1);
  {
    const MemoryTier::ReadGuard running = cache.tier.read(signature_key(1));
    std::jthread other([&] {
      const MemoryTier::ReadGuard also_running = cache.tier.read(signature_key(1));
      pinned.count_down();
      cleared.wait();
    });
    pinned.wait();
    cache.tier.clear();
    cleared.count_down();
    other.join();
    EXPECT_FALSE(object.expired());
  }
  EXPECT_TRUE(object.expired());
}

TEST(MemoryTier, UnloadsOutsideItsLock) {
  Cache cache({.entries = 1});
  std::vector<std::uint64_t> entries_seen;
  for (const int n : {1, 2}) {
    const auto kernel = cache.add(n);
    kernel->on_unload = [&] { entries_seen.push_back(cache.tier.totals().entries); };
    cache.link(n, kernel);
  }
  cache.tier.clear();
  EXPECT_THAT(entries_seen, testing::ElementsAre(0, 0));
}

TEST(MemoryTier, DropsSignaturesWithTheirOwnerAndKeepsTheEntry) {
  Cache cache;
  const auto kernel = cache.add(1);
  cache.link(10, kernel);
  const ByteCount before = cache.used();
  OwnerIndex closure;
  for (const int word : {10, 11, 12}) cache.link(word, kernel, closure);
  EXPECT_TRUE(cache.hits(11));
  EXPECT_GT(cache.used(), before);

  cache.tier.forget(closure);
  EXPECT_FALSE(cache.hits(11) || cache.hits(12));
  EXPECT_TRUE(cache.hits(10));
  EXPECT_EQ(cache.used(), before);
}

TEST(MemoryTier, DropsColdSignaturesBeforeTheKernelThatTheyShare) {
  Cache cache(kThreeEntries);
  const auto kernel = cache.add(1);
  for (int word = 0; word < 10'000; ++word) {
    cache.link(word, kernel);
    ASSERT_TRUE(cache.hits(0));
  }
  EXPECT_FALSE(cache.hits(1));
  EXPECT_LE(cache.used(), 100_KiB);
  EXPECT_EQ(cache.tier.totals().evictions, 0U);
}

TEST(MemoryTier, KeepsTiersApartWithinOneThread) {
  Cache lasting;
  lasting.link(1, lasting.add(1));
  for (int round = 0; round < 3; ++round) {
    Cache brief;
    brief.link(2, brief.add(2));
    const MemoryTier::ReadGuard outer = lasting.tier.read(signature_key(1));
    EXPECT_TRUE(outer && brief.hits(2) && !brief.hits(1));
    EXPECT_EQ(brief.tier.totals().hits, 1U);
  }
  EXPECT_EQ(lasting.tier.totals().hits, 3U);
}

TEST(MemoryTier, KeepsTheHitsOfShortLivedThreadsAndNothingElse) {
  Cache cache;
  cache.link(1, cache.add(1));
  const auto visit = [&] { in_threads(1, [&](unsigned) { cache.hits(1); }); };
  visit();
  const std::size_t heap_before = heap_usage().used;
  for (int i = 0; i < 500; ++i) visit();
  EXPECT_LE(heap_usage().used, heap_before + (50 * sizeof(Reader)));
  EXPECT_EQ(cache.tier.totals().hits, 501U);
}

void disturb(Cache& cache, OwnerIndex& owner, int step) {
  if (step % 7000 == 0) cache.tier.clear();
  if (step % 5000 == 0) cache.tier.forget(owner);
  if (step % 1100 == 0) cache.tier.clear(owner);
  if (step % 1300 == 0) cache.tier.set_policy(built_in_policies().at(step / 1300 % 6));
  if (step % 700 == 0) cache.tier.set_limits({.bytes = 32_KiB * (1 + step / 700 % 8)});
  if (step % 100 == 0) cache.tier.tick();
  if (step % 900 == 0) cache.tier.evict_down_to(16_KiB, EvictionCause::idle);
}

TEST(MemoryTier, GivesEachCallItsOwnKernelWhileOthersEvictAndClear) {
  Cache cache({.bytes = 256_KiB});
  std::atomic<std::uint64_t> hits = 0;
  in_threads(6, [&](unsigned thread) {
    std::minstd_rand random(thread + 1);
    OwnerIndex owner;
    std::optional<MemoryTier::Pin> pin;
    for (int step = 1; step <= 20'000; ++step) {
      const std::uint64_t number = random() % (step % 2 == 0 ? 4 : 600);
      if (const MemoryTier::ReadGuard pin = cache.tier.read(signature_key(number))) {
        if (step % 64 == 0) std::this_thread::yield();
        EXPECT_EQ(pin.as<NumberedSignature>().kernel->number, number);
        ++hits;
      } else {
        cache.link(number, cache.add(number, {256}), owner);
      }
      disturb(cache, owner, step);
      if (step % 300 == 0) pin.emplace(cache.tier, key(number), cache.add(number, {256}));
    }
  });
  EXPECT_EQ(cache.tier.totals().hits, hits);
  EXPECT_GT(cache.tier.totals().evictions, 0U);
  cache.tier.clear();
  EXPECT_EQ(cache.used(), ByteCount{});
}

RC_GTEST_PROP(SignatureTable, AgreesWithAMapAsItGrowsAndShrinks, (std::uint32_t seed)) {
  constexpr std::uint64_t kWords = 700;
  std::minstd_rand random(seed);
  std::map<std::uint64_t, Signature> model;
  SignatureTable table;
  std::atomic<Signature*> hazard;
  for (const unsigned percent_inserts : {90, 3, 50, 0}) {
    for (int step = 0; step < 2000; ++step) {
      const std::uint64_t word = random() % kWords;
      const bool insert = random() % 100 < percent_inserts;
      if (insert && !model.contains(word)) {
        table.insert(model.try_emplace(word, signature_key(word), Digest()).first->second);
      } else if (!insert && model.contains(word)) {
        table.erase(model.at(word));
        model.erase(word);
      }
    }
    RC_ASSERT(table.size() == model.size());
    for (std::uint64_t word = 0; word < kWords; ++word) {
      const Signature* const expected = model.contains(word) ? &model.at(word) : nullptr;
      if (table.find(signature_key(word), hazard) != expected) RC_FAIL(std::to_string(word));
    }
  }
}

TEST(SignatureTable, TellsApartKeysWithOneHash) {
  // The hash's own constant zeroes the product that it is in.
  const std::array<std::uint64_t, 2> words{0, 0x9E3779B97F4A7C15U};
  const SignatureKey longer(words);
  const SignatureKey shorter = signature_key(words[1]);
  ASSERT_EQ(longer.hash(), shorter.hash());
  Signature first(longer, {});
  Signature second(shorter, {});
  SignatureTable table;
  table.insert(first);
  EXPECT_EQ(table.at(shorter), nullptr);
  table.insert(second);
  table.erase(first);
  EXPECT_EQ(table.at(shorter), &second);
  EXPECT_EQ(table.at(longer), nullptr);
}

constexpr unsigned kCallers = 8;

/// Makes its value only once all other callers wait for it.
auto run_together(SingleFlight<int>& flights, const std::function<int()>& make) {
  return flights.run(key(1), [&] {
    EXPECT_TRUE(eventually([&] { return flights.waiters(key(1)) == kCallers - 1; }));
    return make();
  });
}

TEST(SingleFlight, MakesOneValueForAllWhoWantIt) {
  SingleFlight<int> flights;
  std::atomic<int> made = 0;
  std::atomic<unsigned> joined = 0;
  in_threads(kCallers, [&](unsigned) {
    const auto outcome = run_together(flights, [&] { return ++made; });
    EXPECT_EQ(outcome.value, 1);
    if (outcome.joined) ++joined;
  });
  EXPECT_EQ(joined, kCallers - 1);
}

TEST(SingleFlight, GivesItsErrorToAllWaitersAndThenForgetsIt) {
  SingleFlight<int> flights;
  const auto refuse = []() -> int { throw Error(ErrorCode::compile_failed, "bad kernel"); };
  in_threads(kCallers, [&](unsigned) {
    EXPECT_THAT([&] { run_together(flights, refuse); },
                fails_with(ErrorCode::compile_failed, "bad kernel"));
  });
  EXPECT_EQ(flights.run(key(1), [] { return 2; }).value, 2);
}

TEST(SingleFlight, WakesWaitersWhateverTheMakerThrows) {
  SingleFlight<int> flights;
  const auto give_up = []() -> int { throw std::bad_alloc(); };
  in_threads(kCallers,
             [&](unsigned) { EXPECT_THROW(run_together(flights, give_up), std::bad_alloc); });
}

TEST(SingleFlight, LetsOtherKeysProceedMeanwhile) {
  SingleFlight<int> flights;
  const auto make_inner = [&] { return flights.run(key(2), [] { return 5; }).value; };
  EXPECT_EQ(flights.run(key(1), make_inner).value, 5);
}

}  // namespace
}  // namespace jitkeep::test
