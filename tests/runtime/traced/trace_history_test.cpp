// A function whose captures have changed gives no other answer after an eviction.
#include "helpers/arrays.h"
#include "helpers/blobs.h"

namespace jitkeep::test {
namespace {

class ChangedCapture : public testing::Test {
 protected:
  void evict() const {
    Blobs(runtime, 1000).use_range(0, 2);
    ASSERT_EQ(runtime.stats().signatures, 0U);
  }

  const Runtime runtime{without_disk({.memory_limit = 1 << 20, .max_entries = 1, .policy = "lru"})};
  const Array x = counting({100}, 1.0F);
};

TEST_F(ChangedCapture, ANumberKeepsItsFirstValueUntilAClear) {
  float scale = 2;
  const auto scaled = runtime.jit("scaled", [&](const Tensor& input) { return input * scale; });
  EXPECT_EQ(floats(scaled(x))[0], 2);
  scale = 3;
  evict();
  EXPECT_TRUE(scaled.pin(x));
  EXPECT_EQ(floats(scaled(x))[0], 2);
  EXPECT_EQ(runtime.stats().compiles, 4U);
  scaled.clear();
  EXPECT_EQ(floats(scaled(x))[0], 3);
  scale = 4;
  runtime.clear();
  EXPECT_EQ(floats(scaled(x))[0], 4);
}

TEST_F(ChangedCapture, SoDoesAnArray) {
  std::vector<float> weights(100, 2);
  const auto weighed = runtime.jit("weighed", [&](const Tensor& input) {
    return input * constant(Array::view(weights, {weights.size()}));
  });
  EXPECT_EQ(floats(weighed(x))[0], 2);
  weights[0] = 3;
  evict();
  EXPECT_EQ(floats(weighed(x))[0], 2);
}

TEST_F(ChangedCapture, IsRefusedWhereTheTraceWasTooLargeToKeep) {
  std::vector<float> weights(20'000, 1);
  const auto shifted = runtime.jit("shifted", [&](const Tensor& input) {
    return input + sum(constant(Array::view(weights, {weights.size()})));
  });
  shifted(x);
  evict();
  EXPECT_EQ(floats(shifted(x))[0], 20'001);
  weights[0] = 2;
  evict();
  EXPECT_THAT([&] { shifted(x); },
              fails_with(ErrorCode::invalid_argument, "shifted(f32[100])", "captures has changed"));
  shifted.clear();
  EXPECT_EQ(floats(shifted(x))[0], 20'002);
}

TEST_F(ChangedCapture, TheHistoryKeepsToItsShareAndGoesWithItsFunction) {
  {
    const auto same = runtime.jit("same", [](const Tensor& input, int) { return input; });
    for (int signature = 0; signature < 5000; ++signature) same(x, signature);
    evict();
    EXPECT_LT(runtime.stats().memory_bytes, (1U << 20U) / 8);
    runtime.configure({.memory_limit = 100'000});
    EXPECT_LT(runtime.stats().memory_bytes, 100'000U / 4);
  }
  runtime.clear();
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
}

}  // namespace
}  // namespace jitkeep::test
