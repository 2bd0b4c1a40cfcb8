// Each policy by itself, beside plain models that scan.
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <random>
#include <set>

#include "helpers/errors.h"
#include "helpers/keys.h"
#include "policies/built_in.h"
#include "policies/ghost_table.h"
#include "policies/keyed.h"
#include "support/system/machine.h"
#include "support/time.h"

namespace jitkeep::test {
namespace {

using Entry = EvictionPolicy::Entry;

/// Sizes and costs are powers of two, so that models need not round as the policies do.
Entry varied_entry(std::uint64_t number) {
  return {key(number), 1024U << number % 3, Duration(1U << (10 + number % 5))};
}

struct ModelEntry : Entry {
  int uses = 0;
  double priority = 0;
};

/// A policy as its paper tells it, on one list.
struct Model {
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  virtual ~Model() = default;

  virtual void insert(const Entry& entry) { list.push_back({entry}); }
  virtual void touch(std::size_t at) = 0;
  virtual std::size_t victim() = 0;
  virtual void erase(std::size_t at) { list.erase(list.begin() + static_cast<std::ptrdiff_t>(at)); }

  void move_to_back(std::size_t at) {
    list.push_back(list[at]);
    Model::erase(at);
  }

  std::deque<ModelEntry> list;
};

struct LruModel : Model {
  void touch(std::size_t at) override { move_to_back(at); }
  std::size_t victim() override { return 0; }
};

struct SieveModel : Model {
  void touch(std::size_t at) override { list[at].uses = 1; }
  std::size_t victim() override {
    while (std::exchange(list[hand].uses, 0) > 0) hand = (hand + 1) % list.size();
    return hand;
  }
  void erase(std::size_t at) override {
    Model::erase(at);
    if (at < hand) --hand;
    if (hand == list.size()) hand = 0;
  }

  std::size_t hand = 0;
};

struct GdsfModel : Model {
  void insert(const Entry& entry) override {
    Model::insert(entry);
    touch(list.size() - 1);
  }
  void touch(std::size_t at) override {
    ModelEntry& entry = list[at];
    entry.priority = floor + static_cast<double>(++entry.uses * entry.miss_cost.count()) /
                                 static_cast<double>(entry.bytes);
    move_to_back(at);
  }
  std::size_t victim() override {
    const auto lowest = std::ranges::min_element(list, {}, &ModelEntry::priority);
    floor = lowest->priority;
    return lowest - list.begin();
  }

  double floor = 0;
};

void expect_the_same_victims(const Policy& kind, Model& model, std::uint32_t seed) {
  const auto policy = kind.make();
  std::minstd_rand random(seed);
  for (int step = 0; step < 600; ++step) {
    const Entry entry = varied_entry(random() % 24);
    const std::size_t at =
        std::ranges::find(model.list, entry.key, &Entry::key) - model.list.begin();
    const unsigned choice = random() % 8;
    if (choice < 2 && !model.list.empty()) {
      const std::size_t victim = model.victim();
      RC_ASSERT(to_hex(policy->victim()) == to_hex(model.list[victim].key));
      policy->erase(model.list[victim].key);
      model.erase(victim);
    } else if (at == model.list.size()) {
      policy->insert(entry);
      model.insert(entry);
    } else if (choice == 2) {
      policy->erase(entry.key);
      model.erase(at);
    } else {
      policy->touch(entry.key);
      model.touch(at);
    }
  }
}

RC_GTEST_PROP(Lru, AgreesWithItsModel, (std::uint32_t seed)) {
  LruModel model;
  expect_the_same_victims("lru", model, seed);
}

RC_GTEST_PROP(Sieve, AgreesWithItsModel, (std::uint32_t seed)) {
  SieveModel model;
  expect_the_same_victims("sieve", model, seed);
}

RC_GTEST_PROP(Gdsf, AgreesWithItsModel, (std::uint32_t seed)) {
  GdsfModel model;
  expect_the_same_victims("gdsf", model, seed);
}

Digest evict(EvictionPolicy& policy) {
  const Digest victim = policy.victim();
  policy.erase(victim);
  return victim;
}

RC_GTEST_PROP(EveryPolicy, GivesUpExactlyTheKeysThatItHolds, (std::uint32_t seed)) {
  constexpr std::array<std::uint64_t, 4> kSizes{0, 1, 4096, std::uint64_t{1} << 50U};
  constexpr std::array kCosts{Duration(0), Duration(1), Duration(30'000'000), kForever};
  for (const Policy& kind : built_in_policies()) {
    const auto policy = kind.make();
    std::minstd_rand random(seed);
    std::set<Digest> held;
    for (std::uint64_t step = 0; step < 400; ++step) {
      const Digest chosen = key(random() % 40);
      if (!held.empty() && random() % 10 < step / 50 % 2 * 6) {
        RC_ASSERT(held.erase(evict(*policy)) == 1U);
      } else if (held.insert(chosen).second) {
        policy->insert({chosen, kSizes.at(random() % 4), kCosts.at(random() % 4)});
      } else if (random() % 8 == 0) {
        policy->erase(chosen);
        held.erase(chosen);
      } else {
        policy->touch(chosen);
      }
    }
    while (!held.empty()) RC_ASSERT(held.erase(evict(*policy)) == 1U);
  }
}

TEST(EveryPolicy, TakesNoMoreMemoryThanItIsChargedHoweverManyKeysPass) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer's own memory would hide the policy's";
#endif
  constexpr ByteCount kCodeAndStack = 512_KiB;
  constexpr std::uint64_t kHeld = 40'000;
  for (const Policy& kind : built_in_policies()) {
    return_free_memory();
    const ByteCount before = resident_bytes(getpid());
    const auto policy = kind.make();
    const auto expect_within_charge = [&](std::uint64_t entries) {
      return_free_memory();
      EXPECT_LE((resident_bytes(getpid()) - before).value,
                entries * policy->bytes_per_entry() + kCodeAndStack.value)
          << kind.name();
    };
    for (std::uint64_t number = 0; number < 4 * kHeld; ++number) {
      if (number >= kHeld) evict(*policy);
      policy->insert(varied_entry(number));
    }
    expect_within_charge(kHeld);
    for (std::uint64_t left = kHeld; left > 0; --left) evict(*policy);
    expect_within_charge(0);
  }
}

TEST(EveryPolicy, LeavesMostEntriesUnvisitedInOneSearch) {
  for (const char* const name : {"sieve", "s3fifo"}) {
    const auto policy = Policy(name).make();
    for (int number = 0; number < 3 * kLongestSearch; ++number) {
      policy->insert({key(number), 1});
      policy->touch(key(number));
    }
    EXPECT_EQ(policy->victim(), key(kLongestSearch)) << name;
  }
}

TEST(S3Fifo, PromotesWhatIsUsedAgainOrComesBack) {
  const auto policy = Policy("s3fifo").make();
  for (int number = 0; number < 10; ++number) policy->insert({key(number), 1});
  policy->touch(key(0));
  EXPECT_EQ(evict(*policy), key(1));
  policy->insert({key(1), 1});
  for (int number = 10; number < 100; ++number) {
    EXPECT_THAT(evict(*policy), testing::Not(testing::AnyOf(key(0), key(1))));
    policy->insert({key(number), 1});
  }
}

TEST(TinyLfu, AdmitsAKeyOnceItHasComeMoreOftenThanThePoorest) {
  const auto policy = Policy("tinylfu").make();
  for (int number = 0; number < 10; ++number) policy->insert({key(number), 1});
  evict(*policy);
  for (int visit = 0; visit < 3; ++visit) {
    policy->insert({key(99), 1});
    for (int burst = 0; burst < 5; ++burst) policy->touch(key(99));
    EXPECT_EQ(evict(*policy), visit < 2 ? key(99) : key(0));
  }
}

TEST(CostAwarePolicies, KeepACostlyEntryAndDropALargeOne) {
  using namespace std::chrono_literals;
  for (const char* const name : {"gdsf", "tinylfu", "adaptive"}) {
    const auto policy = Policy(name).make();
    policy->insert({key(0), 4096, 10s});
    for (int number = 1; number < 10; ++number) {
      policy->insert({key(number), number == 5 ? 409'600U : 4096U, 10ms});
    }
    EXPECT_EQ(evict(*policy), key(5)) << name;
    for (int number = 10; number < 500; ++number) {
      policy->insert({key(number), 4096, 10ms});
      ASSERT_NE(evict(*policy), key(0)) << name;
    }
  }
}

TEST(GhostTable, KeepsMostStampsAsItGrowsAndTheNewestWhenItIsFull) {
  GhostTable table;
  for (std::uint32_t number = 0; number < 5000; ++number) {
    table.make_room_for(std::min<std::size_t>(number, 1000));
    table.put(key(number), number - 4800);  // They wrap.
  }
  int newest = 0;
  int oldest = 0;
  for (std::uint32_t number = 0; number < 400; ++number) {
    newest += table.take(key(4999 - number)) == 199 - number ? 1 : 0;
    oldest += table.stamp_of(key(number)) ? 1 : 0;
  }
  EXPECT_GT(newest, 380);
  EXPECT_EQ(oldest, 0);
  EXPECT_FALSE(table.stamp_of(key(4999)));
}

TEST(Policy, IsFoundByItsNameAsPeopleWriteIt) {
  EXPECT_EQ(Policy(" S3-FIFO ").name(), "s3fifo");
  EXPECT_THAT([] { Policy("lfu"); }, fails_with(ErrorCode::bad_config, "lfu", "tinylfu, adaptive"));
  EXPECT_THAT([] { Policy("mine", nullptr).make(); }, fails_with(ErrorCode::bad_config, "mine"));
}

}  // namespace
}  // namespace jitkeep::test
