// Policies at work on whole logs, and the bound beneath them.
#include "policies/replay.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <map>
#include <random>

#include "policies/built_in.h"
#include "policies/lower_bound.h"

namespace jitkeep::test {
namespace {

using Log = std::vector<Access>;
using Keys = std::vector<std::uint32_t>;

/// Entries of one byte, so that limits count them; or else of 1 to 8 bytes and costs far apart.
Log log_of(const Keys& keys, bool varied = false) {
  Log log;
  for (const std::uint32_t number : keys) {
    const std::uint32_t mixed = varied ? number * 2'654'435'761U >> 8U : 0;
    log.push_back({number, {1 + mixed % 8}, Duration(1000U << mixed / 8 % 6)});
  }
  return log;
}

Keys loop(std::uint32_t length, std::uint32_t epochs, std::uint32_t first = 0) {
  Keys keys(std::size_t{length} * epochs);
  for (std::uint32_t step = 0; step < keys.size(); ++step) keys[step] = first + step % length;
  return keys;
}

/// A skewed working set of 200 that is replaced every `period` steps.
Keys moving_set(std::uint32_t period, std::uint32_t seed) {
  std::minstd_rand random(seed);
  Keys keys;
  for (std::uint32_t step = 0; step < 8000; ++step) {
    const auto draw = static_cast<std::uint32_t>(random() % 200);
    keys.push_back(step / period * 200 + draw * draw / 200);
  }
  return keys;
}

Keys operator+(Keys first, const Keys& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

double share_of_lru(const Log& log, const Policy& policy, std::uint64_t limit) {
  return replay(log, policy, {limit}).cost / replay(log, "lru", {limit}).cost;
}

TEST(Replay, GivesLruTheMissesOfTheTextbook) {
  const Log log = log_of({7, 0, 1, 2, 0, 3, 0, 4, 2, 3, 0, 3, 2, 1, 2, 0, 1, 7, 0, 1});
  std::vector<std::uint64_t> misses(7);
  for (std::uint64_t limit = 0; limit < 7; ++limit)
    misses[limit] = replay(log, "lru", {limit}).misses;
  EXPECT_THAT(misses, testing::ElementsAre(20, 20, 17, 12, 8, 7, 6));
}

TEST(Replay, KeepsLruExactWhileThePolicyIsFarBehind) {
  constexpr std::uint32_t kRoom = 30'000;
  Keys keys = loop(kRoom, 1);
  for (std::uint32_t number = kRoom; number > 0; --number) keys.push_back(number - 1);
  const std::vector<bool> held =
      replay(log_of(keys + loop(kRoom - 1, 1, kRoom)), "lru", {kRoom}).held;
  EXPECT_TRUE(held[0] && held[kRoom] && !held[1]);
}

TEST(Replay, NeitherKeepsAnOversizeEntryNorEvictsForIt) {
  const Log log{{0, {5}}, {1, {11}}, {0, {5}}, {1, {11}}};
  for (const Policy& policy : built_in_policies()) EXPECT_EQ(replay(log, policy, {10}).misses, 3U);
}

// These change only with a policy's behaviour. docs/performance.md must then be measured again.
TEST(Replay, GivesEachPolicyItsKnownMisses) {
  const Log log = log_of(moving_set(2000, 1) + loop(150, 20, 800), /*varied=*/true);
  std::map<std::string, std::vector<std::uint64_t>> misses;
  for (const Policy& policy : built_in_policies()) {
    for (const std::uint64_t limit : {100, 500, 1000}) {
      misses[policy.name()].push_back(replay(log, policy, {limit}).misses);
    }
  }
  EXPECT_EQ(misses, (decltype(misses){{"adaptive", {8437, 3467, 755}},
                                      {"gdsf", {8919, 5100, 2744}},
                                      {"lru", {9120, 4861, 750}},
                                      {"s3fifo", {8753, 5092, 1468}},
                                      {"sieve", {8874, 5563, 4330}},
                                      {"tinylfu", {8810, 6739, 4385}}}));
}

TEST(Adaptive, KeepsMostOfALoopThatDoesNotFit) {
  for (const std::uint32_t capacity : {10, 100, 2000}) {
    const Log log = log_of(loop(capacity / 5 * 6, 10));
    EXPECT_EQ(replay(log, "lru", {capacity}).misses, log.size());
    EXPECT_LT(share_of_lru(log, "adaptive", capacity), 0.4) << capacity;
  }
}

TEST(Adaptive, KeepsALoopWhoseStepsEachCallTwoKernelsTwice) {
  Keys keys;
  for (const std::uint32_t step : loop(60, 10)) {
    keys.insert(keys.end(), {2 * step, 2 * step + 1, 2 * step, 2 * step + 1});
  }
  EXPECT_LT(share_of_lru(log_of(keys), "adaptive", 100), 0.4);
}

TEST(Adaptive, FindsALongLoopAfterLruHasLed) {
  const Log log = log_of(moving_set(1000, 1) + loop(1500, 20, 2000), /*varied=*/true);
  EXPECT_LT(share_of_lru(log, "adaptive", 900), 0.7);
}

TEST(Adaptive, KeepsAHotSetThroughScansAtEveryCapacity) {
  for (std::uint32_t capacity = 10; capacity < 140; capacity += 9) {
    Keys keys;
    for (std::uint32_t round = 1; round <= 4; ++round) {
      keys = keys + loop(capacity / 2, 1) + loop(4 * capacity, 1, 1000 * round);
    }
    EXPECT_EQ(keys.size() - replay(log_of(keys), "adaptive", {capacity}).misses, capacity / 2 * 2)
        << capacity;
  }
}

TEST(Adaptive, StaysWithLruWhereTheOthersLose) {
  for (const std::uint32_t seed : {1, 2, 3}) {
    for (const bool varied : {false, true}) {
      const Log log = log_of(loop(300, 5, 5000) + moving_set(1000, seed), varied);
      for (const std::uint64_t entries : {3, 20, 100, 200, 400}) {
        EXPECT_LT(share_of_lru(log, "adaptive", varied ? entries * 9 / 2 : entries), 1.03)
            << seed << " " << varied << " " << entries;
      }
    }
  }
  EXPECT_GT(share_of_lru(log_of(moving_set(1000, 1)), "tinylfu", 200), 1.5);
}

TEST(Adaptive, DoesNotChaseShadowsThatTakeTurnsInTheLead) {
  Keys forward_and_back;
  for (std::uint32_t step = 0; step < 40 * 200; ++step) {
    forward_and_back.push_back(step / 200 % 2 == 0 ? step % 200 : 199 - step % 200);
  }
  for (const std::uint64_t limit : {20, 100, 180}) {
    EXPECT_LT(share_of_lru(log_of(forward_and_back), "adaptive", limit), 1.03) << limit;
  }
}

/// By trying every set of entries to hold after each access.
double least_possible_cost(const Log& log, const Log& by_key, ByteCount limit) {
  const unsigned sets = 1U << by_key.size();
  std::vector<double> cost(sets, INFINITY);
  cost[0] = 0;
  for (const Access& access : log) {
    std::vector<double> next(sets, INFINITY);
    for (unsigned held = 0; held < sets; ++held) {
      const unsigned at_hand = held | 1U << access.key;
      const auto paid = static_cast<double>(at_hand == held ? 0 : access.miss_cost.count());
      for (unsigned kept = 0; kept < sets; ++kept) {
        ByteCount size;
        for (const Access& entry : by_key) size += entry.size * (kept >> entry.key & 1U);
        if ((kept & ~at_hand) == 0 && size <= limit)
          next[kept] = std::min(next[kept], cost[held] + paid);
      }
    }
    cost = next;
  }
  return std::ranges::min(cost);
}

RC_GTEST_PROP(LowerBound, IsBeneathTheBestPossibleWhichIsBeneathEveryPolicy, (std::uint32_t seed)) {
  std::minstd_rand random(seed);
  Keys keys(30);
  for (std::uint32_t& number : keys) number = random() % 4;
  const Log log = log_of(keys, /*varied=*/true);
  const ByteCount limit{random() % 20};
  const double best = least_possible_cost(log, log_of({0, 1, 2, 3}, /*varied=*/true), limit);
  RC_ASSERT(LowerBound(log).at(limit).count() <= best + 1e-6);
  for (const Policy& policy : built_in_policies()) {
    RC_ASSERT(replay(log, policy, limit).cost.count() >= best);
  }
}

TEST(LowerBound, IsNearlyReachedInALoopAndMetAtBothEnds) {
  const Log log = log_of(loop(100, 50));
  const LowerBound bound(log);
  EXPECT_EQ(bound.at({0}), replay(log, "lru", {0}).cost);
  EXPECT_EQ(bound.at(ByteCount::unlimited()), replay(log, "lru", {100}).cost);
  EXPECT_GT(bound.at({50}), 0.9 * replay(log, "adaptive", {50}).cost);
}

}  // namespace
}  // namespace jitkeep::test
