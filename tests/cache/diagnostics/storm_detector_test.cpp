#include "cache/diagnostics/storm_detector.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

namespace jitkeep::test {
namespace {

using namespace std::chrono_literals;

class Storms : public testing::Test {
 protected:
  /// Gives the warnings.
  std::vector<std::string> miss(int times, const std::string& function, Duration cost,
                                Duration pause = {}, EvictionCause kind = EvictionCause::unknown) {
    std::vector<std::string> warnings;
    for (int i = 0; i < times; ++i) {
      now += cost + pause;
      const auto warning = detector.note({function, kind, cost, now}, [&] {
        ++keys_made;
        ReadableKey made;
        made.request = {{"argument 0", "f32[4]"},
                        {"argument 1", fmt::format("f32[{}]", i)},
                        {"graph", std::to_string(i), /*derived=*/true}};
        return made;
      });
      if (warning) warnings.push_back(*warning);
    }
    return warnings;
  }

  StormDetector detector;
  Clock::time_point now;
  int keys_made = 0;
};

TEST_F(Storms, AreToldOnceWithTheFunctionAndTheArgumentThatVaries) {
  EXPECT_THAT(
      miss(1000, "layer", 20ms),
      testing::ElementsAre(
          "recompile storm: layer was compiled 23 times in quick succession, "
          "which took 460 ms: argument 1 varies (f32[19], f32[20], "
          "f32[21], f32[22], ...). Each new value is a new compile; cachectl explain has advice."));
  EXPECT_EQ(keys_made, 4);
}

TEST_F(Storms, AreToldAgainAfterTenMinutes) { EXPECT_EQ(miss(1500, "layer", 1s).size(), 3U); }

TEST_F(Storms, AreNotAWarmUpATrickleOrCheapBuilds) {
  EXPECT_THAT(miss(20, "warm-up", 1s), testing::IsEmpty());
  EXPECT_THAT(miss(1000, "trickle", 20ms, 10s), testing::IsEmpty());
  EXPECT_THAT(miss(1000, "cheap", 1us), testing::IsEmpty());
}

TEST_F(Storms, MayBeOfSlowCompiles) { EXPECT_EQ(miss(25, "slow", 1min).size(), 1U); }

TEST_F(Storms, AreToldApartFromThrashing) {
  miss(30, "layer", 20ms);
  EXPECT_THAT(miss(30, "layer", 20ms, {}, EvictionCause::evicted),
              testing::ElementsAre(testing::StartsWith("thrashing: layer")));
  EXPECT_THAT(miss(30, "layer", 20ms, {}, EvictionCause::idle),
              testing::ElementsAre(testing::HasSubstr("JITKEEP_MEMORY_SOFT_LIMIT")));
}

TEST_F(Storms, StandOutAmongManyFunctionsWhichTogetherGiveFewWarnings) {
  std::size_t warnings = 0;
  for (int i = 0; i < 100; ++i) {
    for (int other = 0; other < 10; ++other) miss(1, std::to_string(10 * i + other), 10ms);
    warnings += miss(1, "layer", 10ms).size();
  }
  EXPECT_EQ(warnings, 1U);
  for (int i = 0; i < 100; ++i) warnings += miss(30, fmt::format("f{}", i), 5ms).size();
  EXPECT_EQ(warnings, 8U);
}

}  // namespace
}  // namespace jitkeep::test
