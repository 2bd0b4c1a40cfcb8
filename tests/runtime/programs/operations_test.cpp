// Operations that the random programs do not draw, against plain loops and known answers.
#include <algorithm>
#include <bit>

#include "back_end.h"

namespace jitkeep::test {
namespace {

using X = const Tensor&;

struct Geometry {
  std::array<int, 2> window;
  std::array<int, 2> stride;
  std::array<int, 2> padding;
};

/// For each window and each of `outputs`, folds `fold(total, element, index in the window,
/// output)`.
std::vector<double> over_windows(const Array& images, const Geometry& g, int outputs, double start,
                                 const auto& fold) {
  const Shape shape = images.shape();
  const auto count = [&](int side) {
    return (shape[1 + side] + 2 * std::int64_t{g.padding.at(side)} - g.window.at(side)) /
               g.stride.at(side) +
           1;
  };
  std::vector<double> result(shape[0] * count(0) * count(1) * outputs, start);
  for (std::int64_t at = 0; at < std::ssize(result); ++at) {
    const std::int64_t window = at / outputs;
    for (std::int64_t inner = 0; inner < shape[3] * g.window[0] * g.window[1]; ++inner) {
      const std::int64_t y = window / count(1) % count(0) * g.stride[0] +
                             inner / shape[3] / g.window[1] - g.padding[0];
      const std::int64_t x =
          window % count(1) * g.stride[1] + inner / shape[3] % g.window[1] - g.padding[1];
      if (y < 0 || y >= shape[1] || x < 0 || x >= shape[2]) continue;
      const std::int64_t pixel = (window / count(1) / count(0) * shape[1] + y) * shape[2] + x;
      result[at] = fold(result[at], images.values<double>()[pixel * shape[3] + inner % shape[3]],
                        inner, at % outputs);
    }
  }
  return result;
}

TEST_P(Programs, ConvolutionAndPoolingAgreeWithPlainLoopsAtEverySize) {
  for (const Geometry& g : {Geometry{{3, 3}, {1, 1}, {1, 1}}, Geometry{{2, 3}, {3, 2}, {0, 2}}}) {
    const Array filters = some({g.window[0], g.window[1], 3, 5});
    const auto layers = runtime.jit("layers", [&](X x, X w) {
      const Sliding sliding{.stride = g.stride, .padding = g.padding};
      return Tensors{conv2d(x, w, sliding), max_pool(x, g.window, sliding),
                     avg_pool(x, g.window, sliding)};
    });
    const auto check = [&](const Array& x, const Axes& axes) {
      const auto got = layers(dynamic(placed(x), axes), filters);
      using Index = std::int64_t;
      EXPECT_THAT(doubles(got[0]),
                  is_near(over_windows(x, g, 5, 0, [&](double total, double v, Index i, Index o) {
                    return total + v * filters.values<double>()[i * 5 + o];
                  })));
      EXPECT_THAT(
          doubles(got[1]),
          is_near(over_windows(x, g, 3, -HUGE_VAL, [](double most, double v, Index i, Index c) {
            return i % 3 == c ? std::max(most, v) : most;
          })));
      EXPECT_THAT(doubles(got[2]),
                  is_near(over_windows(x, g, 3, 0, [&](double total, double v, Index i, Index c) {
                    return i % 3 == c ? total + v / (g.window[0] * g.window[1]) : total;
                  })));
    };
    check(some({2, 7, 6, 3}), {});
    for (const Shape& shape : {Shape(1, 2, 1, 3), {0, 4, 4, 3}, {3, 9, 18, 3}})
      check(some(shape), {0, 1, 2});
  }
  EXPECT_EQ(runtime.stats().compiles, 4U);
}

TEST_P(Programs, AnIndexCountsFromTheEndAndStaysInRange) {
  const auto got = run(
      [](X x, X indices) {
        const Tensor first = take(indices, 0);
        return Tensors{
            take(x, indices, 1),
            take(transpose(x), indices),
            take(x, -1, 0),
            dynamic_slice(x, {first, -3}, {2, 2}),
            dynamic_update_slice(x, broadcast_to(-1, {1, 2}), {first - 1, take(indices, 2)}),
            stack({take(iota(9, DType::f32), indices), indices.astype(DType::f32)}, 1)};
      },
      counting({3, 4}), Array::copy_of<std::int64_t>({2, -1, INT64_MAX, INT64_MIN}, {4}));
  EXPECT_THAT(floats(got[0]), ElementsAre(2, 3, 3, 0, 6, 7, 7, 4, 10, 11, 11, 8));
  EXPECT_THAT(floats(got[1]), ElementsAre(8, 11, 11, 0));
  EXPECT_THAT(floats(got[2]), ElementsAre(8, 9, 10, 11));
  EXPECT_THAT(floats(got[3]), ElementsAre(5, 6, 9, 10));
  EXPECT_THAT(floats(got[4]), ElementsAre(0, 1, 2, 3, 4, 5, -1, -1, 8, 9, 10, 11));
  EXPECT_THAT(floats(got[5]), ElementsAre(2, 2, 8, -1, 8, 0x1p63F, 0, -0x1p63F));
}

TEST_P(Programs, ArgmaxFindsTheFirstExtremeOrNan) {
  const auto got = run(
      [](X x) {
        return Tensors{argmax(x, 1), argmin(x, -2, true), argmax(slice(x, {{0, 2}})),
                       argmin(x > 0, 1)};
      },
      Array::copy_of({1.0F, 5.0F, 5.0F, 7.0F, -2.0F, 7.0F, 9.0F, NAN, NAN}, {3, 3}));
  EXPECT_THAT(longs(got[0]), ElementsAre(1, 0, 1));
  EXPECT_THAT(longs(got[1]), ElementsAre(0, 2, 2));
  EXPECT_EQ(got[1].shape(), Shape(1, 3));
  EXPECT_THAT(longs(got[2]), ElementsAre(3));
  EXPECT_THAT(longs(got[3]), ElementsAre(0, 1, 1));
}

TEST_P(Programs, SoftmaxAndLogsumexpSurviveHugeAndInfiniteInputs) {
  const auto [weights, totals, of_none] = run(
      [](X x) {
        return std::tuple(softmax(slice(x, {{0, 2}})), logsumexp(x, 1),
                          logsumexp(slice(x, {{0, 0}})));
      },
      Array::copy_of({1e4, 1e4 + std::log(3), -HUGE_VAL, -1e4, -HUGE_VAL, -HUGE_VAL, HUGE_VAL, 0.0},
                     {4, 2}));
  EXPECT_THAT(doubles(weights), is_near({0.25, 0.75, 0, 1}));
  EXPECT_THAT(doubles(totals), is_near({1e4 + std::log(4), -1e4, -HUGE_VAL, HUGE_VAL}, 1e-11));
  EXPECT_EQ(of_none.item<double>(), -HUGE_VAL);
}

// The known answers are those that Random123 publishes for threefry2x32_20.
TEST_P(Programs, RandomBitsAreThreefry) {
  constexpr std::uint64_t kTweak = 0x243F6A8885A308D3;
  const auto word = [](std::uint64_t bits) { return std::bit_cast<std::int64_t>(bits); };
  const auto [bits, folded] = run(
      [](X key, X keys, X data) {
        return std::tuple(random_bits(key, {2, 20}), fold_in(keys, data));
      },
      Array::scalar(0),
      Array::copy_of({word(~0ULL - kTweak), word(0x0370734413198A2E - kTweak), word(-kTweak)}, {3}),
      Array::copy_of({word(~0ULL), word(0x85A308D3243F6A88), word(37)}, {3}));
  EXPECT_EQ(longs(bits)[0], word(0x99BA4EFE6B200159));
  EXPECT_THAT(longs(folded),
              ElementsAre(word(0xBB002BE71CB996FC), word(0x483DF7A0C4923A9C), longs(bits)[37]));
}

TEST_P(Programs, RandomNumbersFollowFromTheBitsAndHaveTheirMoments) {
  constexpr int kCount = 20'000;
  const auto got = run(
      [](X key) {
        return Tensors{random_bits(key, {2 * kCount}), random_uniform(key, {kCount}),
                       random_normal(key, {kCount}, DType::f64),
                       max(random_uniform(key, {kCount}, DType::bf16))};
      },
      Array::scalar(2026));
  const std::vector<std::int64_t> bits = longs(got[0]);
  const auto fraction = [&](int i, unsigned digits) {
    return std::ldexp(static_cast<double>(static_cast<std::uint64_t>(bits[i]) >> (64 - digits)),
                      -static_cast<int>(digits));
  };
  std::vector<float> uniform;
  std::vector<double> normal;
  for (int i = 0; i < kCount; ++i) {
    uniform.push_back(static_cast<float>(fraction(i, 24)));
    normal.push_back(std::sqrt(-2 * std::log(1 - fraction(2 * i, 53))) *
                     std::cos(2 * M_PI * fraction(2 * i + 1, 53)));
  }
  EXPECT_EQ(floats(got[1]), uniform);
  EXPECT_THAT(doubles(got[2]), is_near(normal));
  EXPECT_EQ(got[3].item<BFloat16>(), 255.0F / 256);
  EXPECT_NEAR(std::reduce(normal.begin(), normal.end()) / kCount, 0, 0.03);
  EXPECT_NEAR(std::inner_product(normal.begin(), normal.end(), normal.begin(), 0.0) / kCount, 1,
              0.04);
}

/// Every half, the floats halfway between neighbours, and those just beside the halfway ones.
template <class Half>
void expect_exact_conversions(const auto& run) {
  std::vector<Half> halves;
  std::vector<float> reals{1e30F, -3.4e38F, 1e-40F, 65519.0F, 65520.0F};
  for (unsigned bits = 0; bits <= 0xFFFF; ++bits) {
    halves.push_back(std::bit_cast<Half>(static_cast<std::uint16_t>(bits)));
    const float middle =
        halves.back() / 2 + std::bit_cast<Half>(static_cast<std::uint16_t>(bits + 1)) / 2;
    reals.insert(reals.end(),
                 {middle, std::nextafter(middle, 0.0F), std::nextafter(middle, 2 * middle)});
  }
  const auto [widened, rounded] =
      run([](X h, X r) { return std::tuple(h.astype(DType::f32), r.astype(dtype_of<Half>)); },
          Array::view(halves, {halves.size()}), Array::view(reals, {reals.size()}));
  const auto same = [](float a, float b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  };
  EXPECT_TRUE(std::ranges::equal(floats(widened), halves, same));
  EXPECT_TRUE(std::ranges::equal(rounded.template to_vector<Half>(), reals,
                                 [&](Half got, float real) { return same(got, Half(real)); }));
}

TEST_P(Programs, HalvesConvertAsOnTheHost) {
  const auto runner = [this](auto body, const Array& a, const Array& b) { return run(body, a, b); };
  expect_exact_conversions<Float16>(runner);
  expect_exact_conversions<BFloat16>(runner);
}

TEST_P(Programs, AnF64IsRoundedOnceToF16) {
  constexpr double kTie = 1 + 0x1p-11;
  const auto [converted, beside] = run(
      [&](X x) {
        return std::pair(x.astype(DType::f16), x.astype(DType::f16) * 0 + (kTie + 1e-12));
      },
      Array::copy_of({kTie + 1e-12, kTie, -kTie - 0x1p-10 + 1e-12, 65520 - 1e-9, 1e300, 1e-300},
                     {6}));
  constexpr float kNext = 1 + 0x1p-10F;
  EXPECT_THAT(converted.to_vector<Float16>(), ElementsAre(kNext, 1, -kNext, 65504, HUGE_VALF, 0));
  EXPECT_EQ(beside.to_vector<Float16>()[0], kNext);
}

TEST_P(Programs, DivisionRoundsDownAndNeverTraps) {
  const auto divide_down = [](X a, X b) { return std::pair(floor_divide(a, b), remainder(a, b)); };
  const auto [whole, left] =
      run(divide_down, Array::copy_of<std::int64_t>({7, -7, 7, -7, 7, INT64_MIN}, {6}),
          Array::copy_of<std::int64_t>({2, 2, -2, -2, 0, -1}, {6}));
  EXPECT_THAT(longs(whole), ElementsAre(3, -4, -4, 3, 0, INT64_MIN));
  EXPECT_THAT(longs(left), ElementsAre(1, 1, -1, -1, 0, 0));

  const auto [quotients, rests] =
      run(divide_down, Array::copy_of({1.0, -5.5, 1.0, -1.0, HUGE_VAL}, {5}),
          Array::copy_of({0.1, 2.0, 0.0, HUGE_VAL, 2.0}, {5}));
  EXPECT_THAT(doubles(quotients), is_near({9, -3, HUGE_VAL, -1, NAN}));
  EXPECT_THAT(doubles(rests), is_near({0.1, 0.5, NAN, HUGE_VAL, NAN}));
}

// Added in a row, each of these is off by 1e-14 or more.
TEST_P(Programs, LongF64SumsKeepTheirDigits) {
  constexpr std::int64_t kRows = 1003;
  constexpr std::int64_t kColumns = 130;
  const std::vector tenths(kRows * kColumns, 0.1);
  const auto means = runtime.jit("means", [](X x) {
    const Tensor ones = x * 10;
    const Tensor flat = reshape(x, {-1});
    const auto scaled = [&](X factor) { return sum(x * factor); };
    return Tensors{mean(x), mean(x, 0), mean(slice(x, {{}, {0, 3}})),
                   matmul(flat, reshape(ones, {-1})) / flat.length(0),
                   grad(scaled)(max(x)) / flat.length(0)};
  });
  const Array x = placed(Array::view(tenths, {kRows, kColumns}));
  for (const auto& results : {means(x), means(dynamic(x, 0))}) {
    for (const Array& result : results)
      EXPECT_THAT(doubles(result), testing::Each(testing::DoubleNear(0.1, 1e-16)));
  }

  const Array gram = run([](X a) { return matmul(a, transpose(a * 10)); },
                         Array::view(tenths, {17, 4000}, {4000, 1}));
  EXPECT_THAT(doubles(gram), testing::Each(testing::DoubleNear(400, 400 * 5e-15)));
}

TEST_P(Programs, ALongSumKeepsItsInfinities) {
  std::vector terms(std::size_t{3} * 1500, 1.0);
  terms[0] = HUGE_VAL;
  std::fill(terms.begin() + 1500, terms.end(), -1e306);
  terms.back() = NAN;
  EXPECT_THAT(doubles(run([](X x) { return sum(x, 1); }, Array::view(terms, {3, 1500}))),
              is_near({HUGE_VAL, -HUGE_VAL, NAN}));
}

TEST_P(Programs, HalvesAreComputedInF32AndRoundedOnce) {
  const std::vector ones(5000, Float16(1));
  const auto got = run(
      [](X x) {
        const Tensor few = slice(x, {{0, 2}});
        return Tensors{sum(x),
                       matmul(x, x),
                       mean(x * 1000),
                       where(few > 0, few / 3, 0),
                       concatenate({few.astype(DType::bf16) + 256, few}),
                       few.astype(DType::i32) + few};
      },
      Array::view(ones, {ones.size()}));
  EXPECT_EQ(got[0].item<Float16>(), 5000);  // In f16 it would stop at 2048.
  EXPECT_EQ(got[1].item<Float16>(), 5000);
  EXPECT_EQ(got[2].item<Float16>(), 1000);
  EXPECT_THAT(got[3].to_vector<Float16>(), testing::Each(1365.0F / 4096));
  EXPECT_THAT(floats(got[4]), ElementsAre(256, 256, 1, 1));
  EXPECT_THAT(doubles(got[5]), ElementsAre(2, 2));
}

}  // namespace
}  // namespace jitkeep::test
