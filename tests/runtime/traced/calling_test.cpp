// The forms of a call: trees of arguments and results, and results in the caller's memory.
#include "helpers/arrays.h"

namespace jitkeep::test {
namespace {

class Calling : public testing::Test {
 protected:
  Runtime runtime{without_disk()};
};

TEST_F(Calling, ArgumentsAndResultsNestAndEachSizeOfAVectorIsASignature) {
  using Layer = std::pair<Tensor, int>;
  const auto scale =
      runtime.jit("scale", [](const std::vector<Layer>& layers, const std::array<Tensor, 2>& more) {
        std::vector<std::vector<Tensor>> scaled;
        scaled.reserve(layers.size());
        for (const auto& [weights, copies] : layers) scaled.emplace_back(copies, weights * more[0]);
        return std::pair(scaled, std::tie(more[1]));
      });
  const std::array more{Array::scalar(2.0F), counting({1}, 9.0F)};
  for (int round = 0; round < 2; ++round) {
    const auto [scaled, last] =
        scale(std::vector{std::pair(counting({2}), 0), {counting({3}), 2}}, more);
    ASSERT_THAT(scaled, ElementsAre(testing::IsEmpty(), testing::SizeIs(2)));
    EXPECT_THAT(floats(scaled[1][1]), ElementsAre(0, 2, 4));
    EXPECT_EQ(std::get<0>(last).item<float>(), 9);
    EXPECT_THAT(scale(std::vector<std::pair<Array, int>>(), more).first, testing::IsEmpty());
  }
  EXPECT_EQ(runtime.stats().traces, 2U);
}

TEST_F(Calling, VectorsThatSplitTheSameArraysDifferentlyAreToldApart) {
  using Tensors = std::vector<Tensor>;
  const auto lead = runtime.jit(
      "lead", [](const Tensors& a, const Tensors& b) { return sum(stack(a)) - sum(stack(b)); });
  const Array one = Array::scalar(1.0F);
  EXPECT_EQ(lead(std::vector(2, one), std::vector(1, one)).item<float>(), 1);
  EXPECT_EQ(lead(std::vector(1, one), std::vector(2, one)).item<float>(), -1);
  EXPECT_EQ(lead(std::vector(300, one), std::vector(1, one)).item<float>(), 299);
  const auto outer =
      runtime.jit("outer", [&](const Tensor& x) { return lead(Tensors{x, x}, std::vector{one}); });
  EXPECT_EQ(outer(Array::scalar(4.0F)).item<float>(), 7);
}

TEST_F(Calling, AScalarThatChangesAndAStridedDynamicArrayCompileNothingNew) {
  const auto step =
      runtime.jit("step", [](const Tensor& x, const Tensor& rate) { return sum(x, 0) * rate; });
  const Array values = counting({8});
  for (const int rows : {2, 3, 4}) {
    const Array turned = Array::view(values.values<float>(), {rows, 2}, {1, rows});
    const auto rate = static_cast<float>(rows);
    EXPECT_EQ(floats(step(dynamic(turned, 0), Array::scalar(rate)))[0],
              total_of_counting(rows) * rate);
  }
  EXPECT_EQ(runtime.stats().traces, 1U);
}

TEST_F(Calling, ResultsGoIntoBuffersThatMayBeTheArgumentsToo) {
  const auto step = runtime.jit("step", [](const Tensor& x) {
    return std::tuple(slice(x, {{.step = -1}}) + 1, std::vector{sum(x)});
  });
  std::vector<float> state(40);
  std::iota(state.begin(), state.end(), 0.0F);
  std::array<float, 1> sum_before{};
  for (int round = 0; round < 3; ++round) {
    step.call_into(std::tuple(Writable(state, {40}), Writable(sum_before, {})),
                   dynamic(Array::view(state, {40}), 0));
  }
  EXPECT_EQ(state.front(), 42);
  EXPECT_EQ(state.back(), 3);
  EXPECT_EQ(sum_before[0], total_of_counting(40) + 80);
}

TEST_F(Calling, AnyOfManyBuffersMayLieInAnArgument) {
  const auto negated_backwards = runtime.jit("parts", [](const Tensor& x) {
    std::vector<Tensor> parts(100);
    for (int i = 0; i < 100; ++i) parts[i] = -take(x, i % 50);
    return parts;
  });
  std::vector<float> memory(100);
  std::iota(memory.begin(), memory.end(), 0.0F);
  std::vector<Writable> buffers;
  while (buffers.size() < 100)
    buffers.emplace_back(std::span(&memory[99 - buffers.size()], 1), Shape());
  negated_backwards.call_into(buffers, Array::view(std::span(memory).subspan(25, 50), {50}));
  for (int i = 0; i < 100; ++i) EXPECT_EQ(memory[99 - i], -(25 + i % 50)) << i;
}

TEST_F(Calling, WrongBuffersAreRefusedBeforeAnyIsWritten) {
  const auto both = runtime.jit("both", [](const Tensor& x) { return std::tuple(x + 1, x + 2); });
  std::vector<float> memory(6);
  std::vector<int> whole(3);
  const auto part = [&](std::size_t first, std::size_t count) {
    return Writable(std::span(memory).subspan(first, count), {count});
  };
  const auto into = [&](const std::vector<Writable>& buffers) {
    return [&both, buffers] { both.call_into(buffers, counting({3})); };
  };
  EXPECT_THAT(into({part(0, 3)}),
              fails_with(ErrorCode::invalid_argument, "both: it has 2 results"));
  EXPECT_THAT(
      into({part(0, 3), part(3, 2)}),
      fails_with(ErrorCode::shape_mismatch, "result 1 is f32[3], but its buffer is f32[2]"));
  EXPECT_THAT(into({part(0, 3), Writable(whole, {3})}),
              fails_with(ErrorCode::wrong_dtype, "i32[3]"));
  EXPECT_THAT(into({part(2, 3), part(0, 3)}), fails_with(ErrorCode::invalid_argument, "overlap"));
  EXPECT_THAT([] { (void)Writable(counting({3})); },
              fails_with(ErrorCode::invalid_argument, "on a GPU"));
  EXPECT_THAT(memory, testing::Each(0));
  into({part(3, 3), part(0, 3)})();
  EXPECT_THAT(memory, ElementsAre(2, 3, 4, 1, 2, 3));
}

TEST_F(Calling, AnAllocatorOwnsEachResultAndMayUseTheRuntimeItself) {
  const auto parts =
      runtime.jit("parts", [](const Tensor& x) { return std::tuple(x * 2, slice(x, {{0, 0}})); });
  parts(counting({5}));
  std::weak_ptr<std::vector<float>> given;
  const Allocator allocator = [&](std::size_t bytes, std::optional<int> device) {
    EXPECT_FALSE(device);
    runtime.jit("total", total)(counting({3}));
    runtime.clear();
    const auto memory = std::make_shared<std::vector<float>>(bytes / sizeof(float));
    given = memory;
    return std::shared_ptr<void>(memory, memory->data());
  };
  Array doubled = std::get<0>(parts.call_with(allocator, counting({5})));
  EXPECT_THAT(*given.lock(), ElementsAre(0, 2, 4, 6, 8));
  EXPECT_EQ(doubled.values<float>().data(), given.lock()->data());
  doubled = {};
  EXPECT_TRUE(given.expired());
  EXPECT_THAT([&] { parts.call_with([](auto...) { return nullptr; }, counting({5})); },
              fails_with(ErrorCode::system, "no memory for result 0"));
}

TEST(Halves, RoundToTheNearestEvenAndKeepInfinitiesAndNans) {
  EXPECT_EQ(Float16(2049), 2048);
  EXPECT_EQ(Float16(2051), 2052);
  EXPECT_EQ(Float16(65519), 65504);
  EXPECT_EQ(Float16(-65520), -HUGE_VALF);
  EXPECT_EQ(Float16(0x1p-25F), 0);
  EXPECT_EQ(Float16(0x3p-25F), 0x1p-23F);
  EXPECT_EQ(Float16(0x7FFp-25F), 0x1p-14F);
  EXPECT_EQ(std::bit_cast<std::uint16_t>(Float16(1)), 0x3C00);
  EXPECT_EQ(BFloat16(257), 256);
  EXPECT_EQ(BFloat16(259), 260);
  EXPECT_EQ(BFloat16(std::numeric_limits<float>::max()), HUGE_VALF);
  const auto faint_nan = std::bit_cast<float>(0x7F800001);
  EXPECT_TRUE(std::isnan(float{Float16(faint_nan)}) && std::isnan(float{BFloat16(faint_nan)}));
}

}  // namespace
}  // namespace jitkeep::test
