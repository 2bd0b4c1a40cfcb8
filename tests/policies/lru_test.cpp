#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <set>
#include <vector>

#include "policies/policy.h"

namespace jitkeep {
namespace {

Digest key(int number) { return digest_of(std::to_string(number)); }

int count_misses(const std::vector<int>& trace, std::size_t capacity) {
  const auto policy = make_lru_policy();
  std::set<Digest> held;
  int misses = 0;
  for (const int number : trace) {
    if (held.contains(key(number))) {
      policy->touch(key(number));
      continue;
    }
    ++misses;
    if (held.size() == capacity) held.erase(policy->evict().value());
    held.insert(key(number));
    policy->insert({.key = key(number), .size = 1_KiB});
  }
  return misses;
}

TEST(Lru, MissesExactlyAsOftenAsTheTextbookSays) {
  const std::vector trace{7, 0, 1, 2, 0, 3, 0, 4, 2, 3, 0, 3, 2, 1, 2, 0, 1, 7, 0, 1};
  EXPECT_EQ(count_misses(trace, 1), 20);
  EXPECT_EQ(count_misses(trace, 2), 17);
  EXPECT_EQ(count_misses(trace, 3), 12);
  EXPECT_EQ(count_misses(trace, 4), 8);
  EXPECT_EQ(count_misses(trace, 5), 7);
  EXPECT_EQ(count_misses(trace, 6), 6);
}

TEST(Lru, MissesEveryTimeInALoopOneLongerThanItsCapacity) {
  std::vector<int> trace(1000);
  std::ranges::generate(trace, [next = 0]() mutable { return next++ % 100; });
  EXPECT_EQ(count_misses(trace, 100), 100);
  EXPECT_EQ(count_misses(trace, 99), 1000);
}

RC_GTEST_PROP(Lru, EvictsInTheOrderOfAPlainList, (const std::vector<std::uint8_t>& steps)) {
  const auto policy = make_lru_policy();
  std::vector<Digest> oldest_first;
  const auto evicts_oldest = [&] {
    if (oldest_first.empty()) return !policy->evict();
    const Digest oldest = oldest_first.front();
    oldest_first.erase(oldest_first.begin());
    return policy->evict() == oldest;
  };
  for (const std::uint8_t step : steps) {
    const Digest chosen = key(step / 8 % 8);
    if (step % 8 == 0) {
      RC_ASSERT(evicts_oldest());
    } else if (step % 8 == 1) {
      std::erase(oldest_first, chosen);
      policy->erase(chosen);
    } else {
      const bool present = std::erase(oldest_first, chosen) > 0;
      policy->touch(chosen);
      if (!present) policy->insert({.key = chosen, .size = 1_KiB});
      oldest_first.push_back(chosen);
    }
  }
  while (!oldest_first.empty()) RC_ASSERT(evicts_oldest());
  RC_ASSERT(evicts_oldest());
}

}  // namespace
}  // namespace jitkeep
