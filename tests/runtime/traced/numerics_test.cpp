#include <cmath>

#include "helpers/arrays.h"
#include "reference/reference.h"

namespace jitkeep::test {
namespace {

TEST(Numerics, FunctionsAreWithinEightUlpsAndKeepInfinitiesAndNans) {
  const Runtime runtime(without_disk());
  for (const Array& x :
       {awkward_and_ordinary_numbers<float>(), awkward_and_ordinary_numbers<double>()}) {
    for (const auto& [name, function] : real_functions()) {
      const reference::Value wanted = reference::unary(name, reference::from_array(x));
      EXPECT_EQ(reference::compare(runtime.jit(name, function)(x), wanted).mismatch, "")
          << name << " of " << name_of(x.dtype());
    }
  }
}

TEST(Numerics, SaturatingFunctionsReachTheirLimitsExactly) {
  const Array ends = Array::copy_of({-HUGE_VALF, -1e9F, 1e9F, HUGE_VALF}, {4});
  const auto [e, t, s] = Runtime(without_disk()).jit("ends", [](const Tensor& x) {
    return std::tuple(exp(x), tanh(x), sigmoid(x));
  })(ends);
  EXPECT_THAT(floats(e), ElementsAre(0, 0, HUGE_VALF, HUGE_VALF));
  EXPECT_THAT(floats(t), ElementsAre(-1, -1, 1, 1));
  EXPECT_THAT(floats(s), ElementsAre(0, 0, 1, 1));
}

TEST(Numerics, ExpKeepsSubnormalResults) {
  std::vector<float> powers(2'000);
  for (std::size_t i = 0; i < powers.size(); ++i) powers[i] = -86 - static_cast<float>(i) / 100;
  const auto grow = Runtime(without_disk()).jit("exp", [](const Tensor& x) { return exp(x); });
  const std::vector<float> found = floats(grow(Array::view(powers, {powers.size()})));
  for (std::size_t i = 0; i < powers.size(); ++i)
    EXPECT_FLOAT_EQ(found[i], std::exp(powers[i])) << powers[i];
}

TEST(Numerics, ALongF32SumKeepsItsDigits) {
  const std::vector<float> tenths(3'000'001, 0.1F);
  const auto average = Runtime(without_disk()).jit("mean", [](const Tensor& x) { return mean(x); });
  EXPECT_FLOAT_EQ(average(Array::view(tenths, {tenths.size()})).item<float>(), 0.1F);
}

TEST(Numerics, ALongF32MatmulKeepsItsDigits) {
  const std::vector<float> tenths(4'000'000, 0.1F);
  const auto gram =
      Runtime(without_disk()).jit("gram", [](const Tensor& x) { return matmul(transpose(x), x); });
  EXPECT_NEAR(floats(gram(Array::view(tenths, {1'000'000, 4})))[0], 10'000, 0.01);
}

TEST(Numerics, ALargeProductGivesTheBitsOfItsRowsOneByOne) {
  const auto product = Runtime(without_disk()).jit("product", [](const Tensor& a, const Tensor& b) {
    const Tensor left = sin(a);
    const Tensor right = sin(b);
    const auto by_row = [&](const Tensor& none, const Tensor& row) {
      return std::tuple(none, matmul(row, right));
    };
    return std::tuple(matmul(left, right), std::get<1>(scan(by_row, 0, left)));
  });
  for (const auto& [rows, depth, columns] :
       {std::array{96, 256, 128}, {131, 1100, 200}, {500, 130, 257}}) {
    const auto [whole, in_rows] = product(counting({rows, depth}), counting({depth, columns}));
    EXPECT_TRUE(bits_of(whole) == bits_of(in_rows)) << rows;
  }
}

TEST(Numerics, ANanWinsEveryMaximumAndMinimum) {
  const auto extremes = Runtime(without_disk()).jit("extremes", [](const Tensor& x) {
    return std::tuple(max(x), min(x));
  });
  for (std::size_t position = 0; position < 37; ++position) {
    std::vector<float> values(37, 1.0F);
    values[position] = NAN;
    const auto [most, least] = extremes(Array::view(values, {37}));
    EXPECT_TRUE(std::isnan(most.item<float>()) && std::isnan(least.item<float>())) << position;
  }
}

TEST(Numerics, AFloatOutOfRangeBecomesTheLowestInteger) {
  const auto whole =
      Runtime(without_disk()).jit("whole", [](const Tensor& x) { return x.astype(DType::i32); });
  EXPECT_THAT(whole(Array::copy_of({-1.9F, 3e9F, NAN}, {3})).to_vector<int>(),
              ElementsAre(-1, INT32_MIN, INT32_MIN));
}

TEST(Numerics, ALongUnrolledChainCompilesAndIsRight) {
  constexpr int kSteps = 3000;
  const auto chain = Runtime(without_disk()).jit("chain", [](Tensor x) {
    for (int step = 0; step < kSteps; ++step) x = tanh(x * 0.9 + 0.1);
    return x;
  });
  double wanted = 0;
  for (int step = 0; step < kSteps; ++step) wanted = std::tanh(wanted * 0.9 + 0.1);
  EXPECT_NEAR(floats(chain(counting({40})))[0], wanted, 1e-5);
}

}  // namespace
}  // namespace jitkeep::test
