// Loops and branches.
#include "back_end.h"

namespace jitkeep::test {
namespace {

TEST_P(Programs, ALoopCarriesSeveralValuesThatMayTradePlaces) {
  const auto [fibonacci, turned, total] = run(
      [](const Tensor& x) {
        const auto step = [&](const Tensor& i, const auto& carry) {
          const auto& [pair, matrix, sum_so_far] = carry;
          return std::tuple(Tensors{pair[1], pair[0] + pair[1]}, transpose(matrix),
                            sum_so_far + i * x);
        };
        const Tensor zero = sum(x) * 0;
        return fori_loop(3, 10, step, std::tuple(Tensors{zero, zero + 1}, x, x * 0));
      },
      counting({2, 2}));
  EXPECT_EQ(fibonacci[0].item<float>(), 13);
  EXPECT_EQ(fibonacci[1].item<float>(), 21);
  EXPECT_THAT(floats(turned), ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(floats(total), ElementsAre(0, 42, 84, 126));
}

TEST_P(Programs, ALoopWithBoundsFromTensorsRunsAsOftenAsEachCallSays) {
  const auto series = runtime.jit("series", [](const Tensor& lo, const Tensor& hi) {
    return fori_loop(lo, hi, [](const Tensor& i, const Tensor& total) { return total + i; }, 100);
  });
  for (const auto& [lo, hi, wanted] :
       {std::tuple(0, 5, 110), {-3, -1, 95}, {4, 4, 100}, {9, 2, 100}}) {
    EXPECT_EQ(series(placed(Array::scalar(lo)), Array::scalar(hi)).item<int>(), wanted);
  }
  EXPECT_EQ(runtime.stats().compiles, 1U);
}

TEST_P(Programs, AScanStacksItsOutputsInEitherDirectionAndMayHaveNoRounds) {
  const auto results = run(
      [](const Tensor& x) {
        const auto add = [](const Tensor& total, const std::pair<Tensor, Tensor>& row) {
          const Tensor next = total + row.first * row.second;
          return std::tuple(next, std::tuple(next, total, 7));
        };
        const Tensor zeros = broadcast_to(0.0F, {2});
        const std::pair rows(x, constant(Array::copy_of({1.0F, 10.0F, 100.0F}, {3})));
        const std::pair none(slice(x, {{0, 0}}), iota(0, DType::f32));
        return std::array{scan(add, zeros, rows), scan(add, zeros, rows, /*reverse=*/true),
                          scan(add, zeros + 5, none)};
      },
      counting({3, 2}));
  const auto& [last, stacked] = results[0];
  EXPECT_THAT(floats(last), ElementsAre(420, 531));
  EXPECT_THAT(floats(std::get<0>(stacked)), ElementsAre(0, 1, 20, 31, 420, 531));
  EXPECT_THAT(floats(std::get<1>(stacked)), ElementsAre(0, 0, 0, 1, 20, 31));
  EXPECT_THAT(std::get<2>(stacked).to_vector<int>(), ElementsAre(7, 7, 7));
  EXPECT_THAT(floats(std::get<0>(std::get<1>(results[1]))),
              ElementsAre(420, 531, 420, 530, 400, 500));
  EXPECT_THAT(floats(std::get<0>(results[2])), ElementsAre(5, 5));
  EXPECT_EQ(std::get<0>(std::get<1>(results[2])).shape(), Shape(0, 2));
}

TEST_P(Programs, AWhileLoopWithABranchInsideCountsCollatzSteps) {
  const auto steps = runtime.jit("collatz", [](const Tensor& start) {
    const auto step = [](const std::pair<Tensor, Tensor>& carry) {
      const auto& [n, count] = carry;
      Tensor half = (n / 2).astype(DType::i32);
      return std::pair(cond(
                           half * 2 == n, [&](const Tensor&) { return half; },
                           [](const Tensor& odd) { return 3 * odd + 1; }, n),
                       count + 1);
    };
    return while_loop([](const auto& carry) { return carry.first > 1; }, step, std::pair(start, 0))
        .second;
  });
  EXPECT_EQ(steps(placed(Array::scalar(27))).item<int>(), 111);
  EXPECT_EQ(steps(placed(Array::scalar(1))).item<int>(), 0);
}

TEST_P(Programs, NestedLoopsSeeEveryScopeAroundThemAndItsCaptures) {
  const Array table = counting<double>({20}, 1);
  const Array result = run(
      [&](const Tensor& x) {
        const auto row = [&](const Tensor& carry, const Tensor& i) {
          const Tensor scaled = x * i;
          const auto column = [&](const Tensor& j, const Tensor& total) {
            return total + cond(
                               j <= i, [&] { return scaled * take(constant(table), j) + x; },
                               [] { return 0.0; });
          };
          const Tensor inner = fori_loop(0, 4, column, 0.0);
          return std::tuple(carry + inner, carry + inner);
        };
        return std::get<1>(scan(row, 0.0, iota(3)));
      },
      Array::scalar(2.0));
  EXPECT_THAT(doubles(result), ElementsAre(2, 2 + 10, 12 + 30));
}

TEST_P(Programs, AnUpdateInALoopLeavesEveryOtherReaderItsOwnValue) {
  const auto [filled, before, sums, start] = run(
      [](const Tensor& x) {
        const Tensor first = x + 1;
        const auto fill = [](const Tensor& i, const Tensor& row) {
          return dynamic_update_slice(row, dynamic_slice(row, {i - 1}, {1}) * 3, {i});
        };
        const auto keep_old = [](const Tensor& row, const Tensor& i) {
          const Tensor next = dynamic_update_slice(row, slice(row, {{0, 2}}), {i});
          return std::tuple(next, std::tuple(row, sum(next) - sum(row)));
        };
        const auto [old, gain] = std::get<1>(scan(keep_old, first, iota(2) + 1));
        return std::tuple(fori_loop(1, 4, fill, first), old, gain, first);
      },
      counting({4}));
  EXPECT_THAT(floats(filled), ElementsAre(1, 3, 9, 27));
  EXPECT_THAT(floats(before), ElementsAre(1, 2, 3, 4, 1, 1, 2, 4));
  EXPECT_THAT(floats(sums), ElementsAre(-2, -4));
  EXPECT_THAT(floats(start), ElementsAre(1, 2, 3, 4));
}

TEST_P(Programs, AnInnerLoopTakesOverOnlyMemoryThatNothingElseReads) {
  using Pair = std::pair<Tensor, Tensor>;
  const auto [first, second] = run(
      [](const Tensor& x) {
        const auto outer = [](const Tensor& /*i*/, const Pair& carry) {
          const Tensor mirror = slice(carry.first, {{.step = -1}});
          const auto inner = [&](const Tensor& /*j*/, const Pair& p) {
            return Pair(p.first + mirror, p.second * 2);
          };
          const auto [a, b] = fori_loop(0, 2, inner, carry);
          const auto [c, d] = fori_loop(0, 1, inner, Pair(b, b));
          return Pair(a + c, fori_loop(0, 2, inner, Pair(d, a + 0)).first);
        };
        const Pair last = fori_loop(0, 2, outer, Pair(x, x * 10));
        return Pair(last.first + 0.5F, last.second + 0.5F);
      },
      counting({2}, 1.0F));
  // One round makes (a, b) into (a + 3m + 4b, 8b + 2m), where m is the mirror of a.
  EXPECT_THAT(floats(first), ElementsAre(638.5, 874.5));
  EXPECT_THAT(floats(second), ElementsAre(842.5, 1390.5));
}

TEST_P(Programs, ALongBodyIsRightAcrossThePartsThatItIsCutInto) {
  const Array result = run(
      [](const Tensor& x) {
        const auto round = [](Tensor carry, const Tensor& step) {
          for (int repeat = 0; repeat < 150; ++repeat) carry = slice(carry + step, {{.step = -1}});
          return std::tuple(carry, carry);
        };
        return std::get<1>(scan(round, x, x));
      },
      counting({2}, 1.0F));
  EXPECT_THAT(floats(result), ElementsAre(151, 152, 451, 452));
}

}  // namespace
}  // namespace jitkeep::test
