#include <thread>

#include "helpers/arrays.h"

namespace jitkeep::test {
namespace {

// Were these lists vectors, a leading number would be read as a count of copies.
template <class T>
concept TakesACount =
    requires(T x) { slice(x, {1, {2, 6}}); } || requires(T x) { concatenate({2, x}); };
static_assert(!TakesACount<Tensor>);

class Tracing : public testing::Test {
 protected:
  /// A call of `body`, not yet made.
  template <class Body, class... Args>
  auto calling(const Body& body, const Args&... args) {
    return [=, function = runtime.jit("model", body)] { return function(args...); };
  }

  Runtime runtime{without_disk()};
};

TEST_F(Tracing, ReturnsSeveralResults) {
  const auto function = runtime.jit("several", [](const Tensor& x) {
    const Tensor twice = x * 2;
    return std::tuple(twice, x, twice, sum(x) > 2);
  });
  const auto [a, b, c, d] = function(counting({3}));
  EXPECT_THAT(floats(a), ElementsAre(0, 2, 4));
  EXPECT_THAT(floats(b), ElementsAre(0, 1, 2));
  EXPECT_THAT(floats(c), ElementsAre(0, 2, 4));
  EXPECT_TRUE(d.item<bool>());
}

TEST_F(Tracing, NeedsNoArguments) {
  EXPECT_THAT(floats(calling([] { return broadcast_to(1.5F, {2}); })()), ElementsAre(1.5, 1.5));
}

TEST_F(Tracing, TracesEachStaticValueOnce) {
  const auto function = runtime.jit(
      "statics", [](const Tensor& x, int shift, double scale, bool flip, const std::string& mode) {
        const Tensor y = (x + shift) * (flip ? -scale : scale);
        return mode == "a long name for the sum" ? sum(y) : max(y);
      });
  const Array x = counting({3});
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(function(x, 1, 2.0, false, "a long name for the sum").item<float>(), 12);
    EXPECT_EQ(function(x, 1, 2.0, false, "a long name for the max").item<float>(), 6);
    EXPECT_EQ(function(x, 2, 2.0, false, "").item<float>(), 8);
    EXPECT_EQ(function(x, 2, 0.5, false, "").item<float>(), 2);
    EXPECT_EQ(function(x, 2, 0.5, true, "").item<float>(), -1);
  }
  EXPECT_EQ(runtime.stats().traces, 5U);
}

TEST_F(Tracing, TellsStaticValuesApartByTheirBitsAndTypes) {
  const auto inverse =
      runtime.jit("inverse", [](const Tensor& x, double zero) { return x / zero; });
  EXPECT_GT(inverse(Array::scalar(1.0F), 0.0).item<float>(), 0);
  EXPECT_LT(inverse(Array::scalar(1.0F), -0.0).item<float>(), 0);

  const auto filled = runtime.jit("filled", [](auto value) { return broadcast_to(value, {}); });
  EXPECT_EQ(filled(1.0F).dtype(), DType::f32);
  EXPECT_EQ(filled(1.0).dtype(), DType::f64);
}

TEST_F(Tracing, TakesAShapeAsAStaticArgument) {
  const auto function =
      runtime.jit("as", [](const Tensor& x, const Shape& shape) { return x.reshape(shape); });
  for (const Shape& shape : {Shape{2, 3}, Shape{3, 2}, Shape{6}})
    EXPECT_EQ(function(counting({6}), shape).shape(), shape);
}

TEST_F(Tracing, RefusesANullString) {
  const char* const null = nullptr;
  EXPECT_THAT(calling([](const Tensor& x, const char*) { return x; }, counting({1}), null),
              fails_with(ErrorCode::invalid_argument, "null"));
}

TEST_F(Tracing, CombinesMasks) {
  const auto body = [](const Tensor& x) { return where(((x > 0) & (x < 2)) | (x == 3), x, -1); };
  EXPECT_THAT(floats(calling(body, counting({4}))()), ElementsAre(-1, 1, -1, 3));
  EXPECT_THAT(calling([](const Tensor& x) { return x & 1; }, counting<int>({1})),
              fails_with(ErrorCode::wrong_dtype, "only for bool"));
}

TEST_F(Tracing, TakesSignaturesOfAnyLength) {
  const auto function = runtime.jit(
      "text", [](const Tensor& x, std::string_view text) { return x + text.find('b'); });
  std::string text(5000, 'a');
  for (const int position : {4999, 4998, 4998}) {
    text[position] = 'b';
    EXPECT_EQ(function(Array::scalar(0), text).item<int>(), position);
  }
  EXPECT_EQ(runtime.stats().traces, 2U);
}

TEST_F(Tracing, InlinesAJittedFunctionCalledWithTensors) {
  const auto scale = runtime.jit(
      "scale", [](const Tensor& x, const Tensor& by, int plus) { return x * by + plus; });
  const Array by = counting({3}, 1.0F);
  EXPECT_THAT(floats(calling([&](const Tensor& x) { return scale(scale(x, by, 1), x, 0); },
                             counting({3}))()),
              ElementsAre(0, 3, 14));
  EXPECT_EQ(runtime.stats().compiles, 1U);
}

TEST_F(Tracing, RunsAJittedFunctionCalledWithArraysAtOnce) {
  const auto inner = runtime.jit("inner", total);
  const auto outer = [&](const Tensor& x) { return x + constant(inner(counting({4}))); };
  EXPECT_THAT(floats(calling(outer, counting({2}))()), ElementsAre(6, 7));
}

TEST_F(Tracing, PromotesDtypesAsNumPyDoes) {
  calling(
      [](const Tensor& f, const Tensor& i) {
        EXPECT_EQ((f * 0.5).dtype(), DType::f32);
        EXPECT_EQ((i + 1LL).dtype(), DType::i32);
        EXPECT_EQ((i * 0.5F).dtype(), DType::f64);
        EXPECT_EQ((i + f).dtype(), DType::f64);
        EXPECT_EQ((i / i).dtype(), DType::f64);
        EXPECT_EQ(((i > 0) * f).dtype(), DType::f32);
        EXPECT_EQ(where(i, 1.0F, 0).dtype(), DType::f32);
        EXPECT_EQ(sum(i > 0).dtype(), DType::i64);
        EXPECT_EQ(mean(i).dtype(), DType::f64);
        EXPECT_EQ((f && !i).dtype(), DType::boolean);
        return f;
      },
      counting({2}), counting<int>({2}))();
}

TEST_F(Tracing, SlicesAsPythonDoes) {
  const auto sliced = [&](Slice range) {
    return floats(calling([=](const Tensor& x) { return slice(x, {range}); }, counting({5}))());
  };
  EXPECT_THAT(sliced({1, -1}), ElementsAre(1, 2, 3));
  EXPECT_THAT(sliced({-2}), ElementsAre(3, 4));
  EXPECT_THAT(sliced({-99, 99, 2}), ElementsAre(0, 2, 4));
  EXPECT_THAT(sliced({.step = -2}), ElementsAre(4, 2, 0));
  EXPECT_THAT(sliced({3, 0, -1}), ElementsAre(3, 2, 1));
  EXPECT_THAT(sliced({.step = INT64_MIN}), ElementsAre(4));
  EXPECT_THAT(sliced({3, 1}), ElementsAre());
}

TEST_F(Tracing, NamesTheFunctionOperationAndShapesOfAMistake) {
  const auto mistake = [&](Tensor (*body)(const Tensor&, const Tensor&)) {
    return calling(body, counting({3, 4}), counting({5, 6}));
  };
  using enum ErrorCode;
  using T = const Tensor&;
  EXPECT_THAT(mistake([](T a, T b) { return matmul(a, b); }),
              fails_with(shape_mismatch,
                         "model: matmul(f32[3, 4], f32[5, 6]): the inner lengths 4 and 5 differ"));
  EXPECT_THAT(mistake([](T a, T b) { return a > b; }),
              fails_with(shape_mismatch, "model: greater(f32[3, 4], f32[5, 6])"));
  EXPECT_THAT(mistake([](T a, T b) { return concatenate({a, b}); }),
              fails_with(shape_mismatch, "concatenate(f32[3, 4], f32[5, 6])"));
  EXPECT_THAT(mistake([](T a, T) { return reshape(a, {5, -1}); }),
              fails_with(shape_mismatch, "reshape(f32[3, 4])", "[5, -1]"));
  EXPECT_THAT(mistake([](T a, T) { return reshape(a, {-1, -1}); }),
              fails_with(invalid_argument, "only one"));
  EXPECT_THAT(mistake([](T a, T) { return broadcast_to(a, {4}); }),
              fails_with(shape_mismatch, "broadcast_to(f32[3, 4])"));
  EXPECT_THAT(mistake([](T a, T) { return mean(a, 2); }),
              fails_with(invalid_argument, "mean(f32[3, 4])", "axis 2"));
  EXPECT_THAT(mistake([](T a, T) { return sum(a, {1, -1}); }),
              fails_with(invalid_argument, "twice"));
  EXPECT_THAT(mistake([](T a, T) { return transpose(a, {1}); }),
              fails_with(invalid_argument, "leave an axis out"));
  EXPECT_THAT(mistake([](T a, T) { return slice(a, {{.step = 0}}); }),
              fails_with(invalid_argument, "step 0"));
  EXPECT_THAT(mistake([](T a, T) { return max(slice(a, {{0, 0}})); }),
              fails_with(shape_mismatch, "max(f32[0, 4])"));
  EXPECT_THAT(mistake([](T a, T) { return tanh(a > 0); }),
              fails_with(wrong_dtype, "model: tanh(bool[3, 4])"));
  EXPECT_THAT(mistake([](T a, T) { return a.astype(DType::i32) + (1LL << 40); }),
              fails_with(wrong_dtype, "does not fit"));
  EXPECT_THAT(mistake([](T a, T) { return pow(a.astype(DType::i32), -1); }),
              fails_with(wrong_dtype, "negative power"));
  EXPECT_THAT(mistake([](T a, T) { return a + Tensor(); }),
              fails_with(invalid_argument, "never given a value"));

  EXPECT_EQ(calling(total, counting({4}))().item<float>(), 6);
}

TEST_F(Tracing, NamesTheInnerFunctionOfAMistakeAsPlainText) {
  const auto inner = runtime.jit("in\x1b[2Jner", [](const Tensor& x) { return matmul(x, x); });
  EXPECT_THAT(calling([&](const Tensor& x) { return inner(x); }, counting({2, 3})),
              fails_with(ErrorCode::shape_mismatch, "model > in\\x1b[2Jner: matmul"));
}

TEST_F(Tracing, RefusesATensorOutsideItsTrace) {
  Tensor leaked;
  const auto outside = fails_with(ErrorCode::outside_trace, "f32[3]", "a tensor of leaky");
  runtime.jit("leaky", [&](const Tensor& x) {
    std::thread([&] { EXPECT_THAT([&] { exp(x); }, outside); }).join();
    return leaked = x;
  })(counting({3}));

  EXPECT_THAT([&] { leaked + 1; }, outside);
  EXPECT_THAT(calling([&](const Tensor& x) { return x + leaked; }, counting({3})), outside);
  EXPECT_THAT(calling([&](const Tensor&) { return leaked; }, counting({3})), outside);
  EXPECT_THAT([] { constant(counting({100})); }, fails_with(ErrorCode::outside_trace, "constant"));
}

TEST_F(Tracing, LetsTheBodysOwnExceptionThrough) {
  const auto body = [](const Tensor&) -> Tensor { throw std::domain_error("mine"); };
  EXPECT_THROW(calling(body, counting({1}))(), std::domain_error);
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
  EXPECT_EQ(calling(total, counting({4}))().item<float>(), 6);
}

TEST_F(Tracing, SharesOneKernelAmongClosuresOverDifferentLargeArrays) {
  for (const float first : {0.0F, 1.0F, 2.0F}) {
    const Array batch = counting({17}, first);
    const auto body = [&](const Tensor& x) { return sum(x * constant(batch)); };
    EXPECT_EQ(calling(body, Array::scalar(1.0F))().item<float>(),
              total_of_counting(17) + 17 * first);
  }
  EXPECT_EQ(runtime.stats().compiles, 1U);
}

TEST_F(Tracing, BakesSmallArraysByValue) {
  for (const float first : {0.0F, 1.0F, 0.0F}) {
    const Array batch = counting({16}, first);
    const auto body = [&](const Tensor& x) { return sum(x * constant(batch)); };
    EXPECT_EQ(calling(body, Array::scalar(1.0F))().item<float>(),
              total_of_counting(16) + 16 * first);
  }
  EXPECT_EQ(runtime.stats().compiles, 2U);
}

TEST_F(Tracing, KeepsCapturesStraightWhateverOrderTheyAreMadeIn) {
  const Array low = counting({20});
  const Array high = counting({20}, 100.0F);
  const auto low_first = [&] {
    const Tensor a = constant(low);
    return max(constant(high) - a);
  };
  const auto high_first = [&] {
    const Tensor a = constant(high);
    return max(a - constant(low));
  };
  EXPECT_EQ(calling(low_first)().item<float>(), 100);
  EXPECT_EQ(calling(high_first)().item<float>(), 100);
  EXPECT_EQ(runtime.stats().compiles, 1U);
}

TEST_F(Tracing, CapturesAViewAsItWasAtThatMoment) {
  const auto call = calling([] {
    std::vector<float> reused(20, 1.0F);
    const Tensor ones = constant(Array::view(reused, {20}));
    std::ranges::fill(reused, 2.0F);
    return sum(ones + constant(Array::view(reused, {20})));
  });
  EXPECT_EQ(call().item<float>(), 60);
  EXPECT_EQ(call().item<float>(), 60);
}

}  // namespace
}  // namespace jitkeep::test
