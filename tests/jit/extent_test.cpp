#include "jit/graph/extent.h"

#include <gmock/gmock.h>

#include <array>
#include <random>

#include "helpers/errors.h"
#include "support/encoding/codec.h"

namespace jitkeep::test {
namespace {

TEST(Extent, KeepsItsValueThroughEverySimplification) {
  std::minstd_rand random(GTEST_FLAG_GET(random_seed));
  const auto below = [&](std::size_t bound) { return static_cast<std::int64_t>(random() % bound); };
  for (int round = 0; round < 3000; ++round) {
    const std::array symbols{below(9), below(9)};
    std::vector<std::pair<Extent, std::int64_t>> known{{Extent::symbol(0), symbols[0]},
                                                       {Extent::symbol(1), symbols[1]}};
    for (int step = 0; step < 6; ++step) {
      const auto [a, x] = below(3) > 0 ? known.back() : known[below(known.size())];
      const std::int64_t number = below(9) - 4;
      const auto [b, y] = below(2) == 0 ? std::pair(Extent(number), number) : known[below(2)];
      const std::int64_t divisor = 1 + below(3);
      const std::array<std::pair<Extent, std::int64_t>, 4> choices{
          {{a + b, x + y},
           {a - b, x - y},
           {a * b, x * y},
           {a.quotient(divisor), std::max<std::int64_t>(x, 0) / divisor}}};
      const auto& [extent, value] = known.emplace_back(choices.at(below(4)));
      ASSERT_EQ(decode<Extent>(encode(extent)).evaluate(symbols), value) << to_string(extent);
      ASSERT_TRUE(value >= 0 || !extent.is_never_negative());
      ASSERT_EQ(extent.divided_exactly(b).value_or(0) * b, extent.divided_exactly(b) ? extent : 0);
    }
  }
}

TEST(Extent, HasOneFormHoweverItWasBuilt) {
  const Extent n = Extent::symbol(0);
  const Extent m = Extent::symbol(1);
  EXPECT_EQ((n + m) * (n - m), n * n - m * m);
  EXPECT_EQ((4 * n + 3).quotient(2), 2 * n + 1);
  Extent shorter = n;
  for (int step = 0; step < 1000; ++step) shorter = (shorter - 1).at_least_zero();
  EXPECT_EQ(to_string(2 * shorter.quotient(3) - m), "-n1 + 2 * (max(n0 - 1000, 0) / 3)");
}

TEST(Extent, IsRefusedIfItsRecordNestsWithoutEnd) {
  Bytes nested;
  for (int level = 0; level < 100'000; ++level) nested.append("\0\1\1\1", 4);
  EXPECT_THAT([&] { decode<Extent>(nested); }, fails_with(ErrorCode::corrupt_data));
}

}  // namespace
}  // namespace jitkeep::test
