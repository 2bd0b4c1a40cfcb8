#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "helpers/arrays.h"

namespace jitkeep::test {
namespace {

TEST(Bucket, RoundsUpToAStepOrToAListedSize) {
  EXPECT_THAT((std::array{bucket(0), bucket(1), bucket(3), bucket(64), bucket(70)}),
              ElementsAre(0, 1, 4, 64, 128));
  EXPECT_THAT((std::array{bucket(7, 4), bucket(70, 4), bucket(113, 4)}), ElementsAre(7, 80, 128));
  EXPECT_EQ(bucket(70, {512, 64, 96}), 96);
  EXPECT_EQ(bucket(70, {70}), 70);
}

RC_GTEST_PROP(Bucket, HoldsTheLengthWastesLittleAndIsItsOwnBucket, ()) {
  const auto length =
      *rc::gen::inRange<std::int64_t>(1, std::int64_t{1} << *rc::gen::inRange(1, 63));
  const int steps = *rc::gen::element(1, 2, 4, 64);
  const std::int64_t size = bucket(length, steps);
  RC_ASSERT(size >= length);
  RC_ASSERT(size - length <= length / steps);
  RC_ASSERT(bucket(size, steps) == size);
}

TEST(Bucket, NamesWhatItCannotTake) {
  EXPECT_THAT([] { bucket(-1); }, fails_with(ErrorCode::invalid_argument, "length -1"));
  EXPECT_THAT([] { bucket(5, 3); }, fails_with(ErrorCode::invalid_argument, "3 steps"));
  const auto too_long = [] { bucket(600, {64, 512}); };
  EXPECT_THAT(too_long, fails_with(ErrorCode::invalid_argument, "600 is above all of [64, 512]"));
}

}  // namespace
}  // namespace jitkeep::test
