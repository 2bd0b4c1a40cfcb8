// The memory tier under every policy: limits, holds, idle entries and owners.
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <map>
#include <random>

#include "numbered_cache.h"
#include "policies/built_in.h"

namespace jitkeep::test {
namespace {

using namespace std::chrono_literals;

/// Drives a tier at random, and knows which objects are alive and which are held.
class ModelledCache {
 public:
  ModelledCache(const Policy& policy, std::uint32_t seed)
      : cache_(limits_, policy), random_(seed) {}

  void step() {
    const std::uint64_t number = random_() % 30;
    switch (random_() % 40) {
      case 0: pins_.try_emplace(number, cache_.tier, key(number), call(number)); break;
      case 1:
      case 2:
      case 3: pins_.erase(number); break;
      case 4: change_limits(); break;
      case 5: cache_.tier.set_policy(built_in_policies().at(random_() % 6)); break;
      case 6: cache_.tier.erase(key(number)); break;
      case 7: age(); break;
      default: call(number);
    }
  }

  void check() {
    const MemoryTier::Totals totals = cache_.tier.totals();
    ByteCount pinned_bytes;
    for (const auto& [number, pin] : pins_) {
      const auto kernel = objects_[number].lock();
      RC_ASSERT(kernel != nullptr);
      pinned_bytes += kernel->charged() + 1_KiB;
    }
    const auto alive =
        std::ranges::count_if(objects_, [](auto& at) { return !at.second.expired(); });
    RC_ASSERT(std::cmp_equal(totals.entries, alive));
    RC_ASSERT(totals.pinned == pins_.size());
    RC_ASSERT(totals.entries <= std::max<std::uint64_t>(limits_.entries, pins_.size()));
    RC_ASSERT(totals.used.value <= (limits_.bytes + pinned_bytes).value);
    RC_ASSERT(cache_.tier.kept() <= limits_.bytes || totals.entries == totals.pinned);
  }

  void finish() {
    cache_.tier.clear();
    RC_ASSERT(cache_.tier.totals().entries == pins_.size());
    pins_.clear();
    cache_.tier.clear();
    RC_ASSERT(cache_.used().value == 0U);
  }

 private:
  /// A hit must be of the very object that was last made, and a miss only once that has gone.
  std::shared_ptr<const Kernel> call(std::uint64_t number) {
    std::shared_ptr<const Kernel> kernel = objects_[number].lock();
    RC_ASSERT(cache_.tier.find(key(number)) == kernel);
    if (!kernel) {
      const ByteCount size = 1_KiB * (1 + number % 7 * 3);
      objects_[number] = kernel = cache_.add(number, size, 1ms * (1 + number % 5 * 20));
    }
    if (!cache_.hits(number)) cache_.link(number, kernel);
    return kernel;
  }

  void change_limits() {
    limits_ = {.bytes = 16_KiB * (1 + random_() % 12), .entries = random_() % 30};
    cache_.tier.set_limits(limits_);
  }

  void age() {
    for (int i = 0; i < 2; ++i) cache_.tier.tick();
    cache_.tier.evict_down_to(limits_.bytes / 2, EvictionCause::idle);
  }

  MemoryTier::Limits limits_{.bytes = 100_KiB};
  Cache cache_;
  std::minstd_rand random_;
  std::map<std::uint64_t, std::weak_ptr<const Kernel>> objects_;
  std::map<std::uint64_t, MemoryTier::Pin> pins_;
};

RC_GTEST_PROP(MemoryTier, KeepsToItsBudgetItsHoldsAndAModelUnderEveryPolicy, (std::uint32_t seed)) {
  for (const Policy& policy : built_in_policies()) {
    ModelledCache cache(policy, seed);
    for (int step = 0; step < 120; ++step) {
      cache.step();
      cache.check();
    }
    cache.finish();
  }
}

TEST(MemoryTier, NeverEvictsANewEntryToMakeRoomForItsOwnSignature) {
  for (const Policy& policy : built_in_policies()) {
    Cache cache({.bytes = 64_KiB}, policy);
    for (std::uint64_t n = 0; n < 1000; ++n) {
      cache.link(n, cache.add(n, {n * 7919 % 4000}, std::chrono::seconds(n < 20 ? 10 : n % 2)));
      ASSERT_TRUE(cache.hits(n)) << policy.name() << " " << n;
    }
  }
}

TEST(MemoryTier, ChargesThePolicysHistoryAndKeepsItsEntriesWhenThatChanges) {
  Cache cache;
  for (int n = 0; n < 10; ++n) cache.add(n);
  const MemoryTier::Totals before = cache.tier.totals();
  cache.tier.set_policy("adaptive");
  const MemoryTier::Totals after = cache.tier.totals();
  EXPECT_EQ(after.entries, 10U);
  EXPECT_EQ(after.history.value, 10 * Policy("adaptive").make()->bytes_per_entry());
  EXPECT_EQ(after.used - after.history, before.used - before.history);
}

TEST(MemoryTier, ForgetsAnOversizeObjectThatOutlivedItsLimit) {
  Cache cache(kThreeEntries);
  auto huge = cache.add(1, 1_MiB);
  cache.tier.set_limits({.bytes = 1_MiB + 50_KiB});
  EXPECT_TRUE(cache.holds(1));
  huge.reset();
  for (int n = 2; n < 50; ++n) cache.add(n);
  EXPECT_LE(cache.used(), 1_MiB + 50_KiB);
}

TEST(MemoryTier, EvictsNothingForAnEntryThatCannotFitBesideTheHeldOnes) {
  Cache cache(kThreeEntries);
  const MemoryTier::Pin pin(cache.tier, key(1), cache.add(1, 60_KiB));
  cache.add(2);
  cache.add(3, 50_KiB);
  EXPECT_TRUE(cache.holds(2));
  EXPECT_EQ(cache.tier.why_absent(key(3)), EvictionCause::no_room);
}

TEST(MemoryTier, EvictsOnlyIdleEntriesForASoftLimit) {
  for (const Policy& policy : built_in_policies()) {
    Cache cache({}, policy);
    for (int n = 0; n < 10; ++n) cache.link(n, cache.add(n, 30_KiB, 1ms * (1 + n)));
    const MemoryTier::Pin pin(cache.tier, key(1), cache.tier.find(key(1)));
    const auto borrowed = cache.tier.find(key(2));
    const MemoryTier::ReadGuard running = cache.tier.read(signature_key(3));
    for (int tick = 0; tick < 3; ++tick) {
      EXPECT_EQ(cache.tier.evict_down_to({}, EvictionCause::idle), 0U);
      EXPECT_TRUE(cache.holds(0));
      cache.tier.tick();
    }
    EXPECT_EQ(cache.tier.evict_down_to(250_KiB, EvictionCause::idle), 2U) << policy.name();
    EXPECT_EQ(cache.tier.evict_down_to({}, EvictionCause::idle), 4U) << policy.name();
    EXPECT_EQ(cache.tier.totals().entries, 4U);
    EXPECT_EQ(cache.tier.why_absent(key(9)), EvictionCause::idle);
    EXPECT_TRUE(cache.holds(0) && cache.holds(1) && cache.holds(2) && cache.holds(3));
  }
}

TEST(MemoryTier, LetsThePolicyChooseAmongIdleEntries) {
  Cache cache({}, "adaptive");
  for (int n = 0; n < 10; ++n) cache.add(n, 30_KiB, n == 0 ? 10'000ms : 10ms);
  for (int tick = 0; tick < 3; ++tick) cache.tier.tick();
  EXPECT_EQ(cache.tier.evict_down_to(40_KiB, EvictionCause::idle), 9U);
  EXPECT_TRUE(cache.holds(0));
}

TEST(MemoryTier, ClearsWhatOnlyOneOwnerUses) {
  Cache cache;
  OwnerIndex mine;
  cache.link(0, cache.add(0), mine);
  cache.tier.unlink_all(mine);
  for (const int n : {1, 2, 3}) cache.link(n, cache.add(n), mine);
  cache.link(20, std::static_pointer_cast<const Kernel>(cache.tier.find(key(2))));
  const MemoryTier::Pin pin(cache.tier, key(3), cache.tier.find(key(3)));
  cache.add(4);

  cache.tier.clear(mine);
  EXPECT_FALSE(cache.holds(0) || cache.holds(1) || cache.hits(1) || cache.hits(2));
  EXPECT_TRUE(cache.hits(20) && cache.hits(3) && cache.holds(4));
  EXPECT_EQ(cache.tier.totals().evictions, 0U);
  EXPECT_EQ(cache.tier.why_absent(key(1)), EvictionCause::unknown);
  cache.tier.forget(mine);
}

TEST(MemoryTier, WeighsEntriesSoThatThoseThatFitAddUpToTheLimit) {
  Cache cache({.bytes = 1_MiB}, "adaptive");
  const Charge scratch = cache.tier.charge(100_KiB);
  for (int n = 0; n < 500; ++n) cache.link(n, cache.add(n, 4_KiB, 5ms));
  const auto weight = cache.tier.access_of(key(499)).value();
  EXPECT_EQ((1_MiB).value / weight.bytes, cache.tier.totals().entries);
  EXPECT_EQ(weight.miss_cost, 5ms);
  EXPECT_FALSE(cache.tier.access_of(key(500)));
}

}  // namespace
}  // namespace jitkeep::test
