// Gradients against finite differences.
#include <functional>

#include "back_end.h"

namespace jitkeep::test {
namespace {

using Function = std::function<Tensor(const Tensor&)>;
using Cases = std::vector<std::pair<std::string, Function>>;
using X = const Tensor&;

/// Weighs each element differently, so that none can stand in for another.
Tensor weighed(X y) {
  const Tensor flat = reshape(y, {-1});
  return sum(flat * cos(iota(flat.length(0), DType::f64)));
}

/// Gives the value and gradient of every case, from one kernel.
auto all_of(const Cases& cases) {
  return [&cases](X x) {
    std::vector<std::tuple<Tensor, Tensor>> results;
    for (const auto& named : cases) {
      results.push_back(value_and_grad([&](X point) { return weighed(named.second(point)); })(x));
    }
    return results;
  };
}

void expect_finite_differences(const Cases& cases, const auto& evaluate, const Array& point) {
  constexpr double kStep = 1e-6;
  const auto at_point = evaluate(point);
  for (std::size_t element = 0; element < point.size(); element += 1 + point.size() / 13) {
    const auto moved_by = [&](double distance) {
      std::vector<double> moved = doubles(point);
      moved[element] += distance;
      return evaluate(Array::copy_of(moved, point.shape()));
    };
    const auto above = moved_by(kStep);
    const auto below = moved_by(-kStep);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const double slope =
          (doubles(std::get<0>(above[i]))[0] - doubles(std::get<0>(below[i]))[0]) / (2 * kStep);
      EXPECT_NEAR(doubles(std::get<1>(at_point[i]))[element], slope, 1e-6 * (1 + std::abs(slope)))
          << cases[i].first << ", element " << element << " of " << to_string(point.shape());
    }
  }
}

Tensor row(X x, int index) { return take(x, index, 0); }
Tensor flipped(X x) { return slice(x, {{}, {.step = -1}}); }

Cases elementwise_cases() {
  Cases cases{{"arithmetic", [](X x) { return (x - flipped(x) * x) / (2 + flipped(x)) + -x; }},
              {"abs", [](X x) { return abs(x); }},
              {"pow", [](X x) { return pow(x + 2, flipped(x)) + pow(x, 3) + pow(2, x); }},
              {"minimum and maximum", [](X x) { return minimum(x, flipped(x)) * maximum(x, 0.1); }},
              {"where", [](X x) { return where(x > 0, sin(x), x * x); }},
              {"no path", [](X x) { return (x > 0).astype(DType::f64) + argmax(x); }},
              {"random", [](X x) { return exp(x) * random_normal(3, x.shape(), DType::f64); }},
              {"second derivative", grad([](X x) { return sum(tanh(x * flipped(x))); })}};
  for (const auto& [name, function] : real_functions()) {
    cases.emplace_back(name, [apply = function](X x) { return apply(x + 1.5); });
  }
  return cases;
}

/// Of an [n, 4].
Cases structural_cases() {
  return {
      {"reductions", [](X x) { return sum(x, 0) * mean(x, 1, true) + max(x, 0) * min(x); }},
      {"softmax", [](X x) { return softmax(x) * logsumexp(x, 0) + logsumexp(x); }},
      {"matmul", [](X x) { return matmul(matmul(transpose(x), x), row(x, 1)); }},
      {"batched matmul",
       [](X x) { return matmul(reshape(x, {-1, 2, 2}), reshape(row(x, 0), {2, 2})); }},
      {"transpose", [](X x) { return transpose(reshape(x, {-1, 2, 2}), {2, 0, 1}); }},
      {"slice", [](X x) { return slice(x, {{.start = -1, .step = -2}, {1}}); }},
      {"concatenate", [](X x) { return concatenate({x, slice(x * x, {{1}}), x}); }},
      {"stack", [](X x) { return stack({x, exp(x)}, -1); }},
      {"take",
       [](X x) {
         return take(x, constant(Array::copy_of({3, 0, 3, -2}, {2, 2})), 1) * take(x, 5);
       }},
      {"dynamic_slice", [](X x) { return dynamic_slice(x, {iota(1).reshape({}) + 1, 9}, {2, 3}); }},
      {"dynamic_update_slice",
       [](X x) { return dynamic_update_slice(x, exp(dynamic_slice(x, {0, 0}, {2, 2})), {1, 1}); }},
      {"second derivative",
       grad([](X x) { return sum(pow(take(slice(x, {{1}}), iota(6), 1), 3)) + max(x * x); })}};
}

Tensor recurrence(X x, bool reverse) {
  const Tensor weights = matmul(transpose(x), x);
  const auto step = [&](const std::tuple<Tensor, Tensor, Tensor>& carry, X input) {
    const auto& [h, earlier, count] = carry;
    return std::tuple(std::tuple(tanh(matmul(weights, earlier) + input), h, count + 1), h * count);
  };
  const auto [last, outputs] =
      scan(step, std::tuple(row(x, 0), broadcast_to(0.5, {4}), 1), x, reverse);
  return outputs + std::get<0>(last);
}

Cases control_cases() {
  const auto by_sign = [](X x) {
    return cond(sum(x) > 0, [&] { return sin(x); }, [&] { return x * x; });
  };
  return {
      {"scan", [](X x) { return recurrence(x, false); }},
      {"reversed scan", [](X x) { return recurrence(x, true); }},
      {"both branches", [=](X x) { return by_sign(x) * by_sign(-x); }},
      {"fori_loop that indexes",
       [](X x) {
         const auto step = [&](X i, X total) {
           return total * cos(take(x, i, 0)) + take(x, i, 1).reshape({-1, 1});
         };
         return fori_loop(0, x.length(0), step, x);
       }},
      {"nested",
       [=](X x) {
         const auto outer = [&](X i, X y) {
           return fori_loop(0, 2, [&](X /*j*/, X z) { return by_sign(z - i) * x; }, y);
         };
         return fori_loop(0, 2, outer, x);
       }},
      {"a carry that the result ignores",
       [](X x) {
         const auto step = [](X /*i*/, const std::pair<Tensor, Tensor>& carry) {
           return std::pair(sin(carry.first), carry.second + sqrt(carry.first * 0));
         };
         return fori_loop(0, 3, step, std::pair(x, x)).first;
       }},
      {"the same, inside a branch inside the loop",
       [](X x) {
         const auto both = [](X kept, X ignored) { return std::pair(sin(kept), sqrt(ignored)); };
         const auto step = [&](X i, const std::pair<Tensor, Tensor>& carry) {
           return cond(i < 9, both, both, carry.first, carry.second);
         };
         return fori_loop(0, 3, step, std::pair(x, x * 0)).first;
       }},
      {"a while_loop whose varying carry is ignored",
       [](X x) {
         using Pair = std::pair<Tensor, Tensor>;
         return x *
                while_loop([](const Pair& carry) { return carry.first < 5; },
                           [](const Pair& carry) { return Pair(carry.first * 2, -carry.second); },
                           std::pair(1.0, x))
                    .first;
       }},
      {"second derivative", grad([](X x) { return sum(recurrence(x, false)); })}};
}

/// Of an [n, height, width, 2].
Cases image_cases() {
  const auto filters = [](X x, int height, int width) {
    return reshape(sin(take(x, iota(height * width * 6))), {height, width, 2, 3});
  };
  return {{"conv2d", [=](X x) { return conv2d(x, filters(x, 3, 3), {.padding = 1}); }},
          {"strided conv2d",
           [=](X x) { return conv2d(x, filters(x, 3, 2), {.stride = {2, 3}, .padding = {0, 1}}); }},
          {"max_pool", [](X x) { return max_pool(x, 3, {.stride = 2, .padding = 1}); }},
          {"avg_pool", [](X x) { return avg_pool(x, 2); }}};
}

TEST_P(Programs, GradientsOfEveryOperationMatchFiniteDifferences) {
  for (const auto& [cases, shape] : {std::pair(elementwise_cases(), Shape(3, 4)),
                                     {structural_cases(), {3, 4}},
                                     {image_cases(), {2, 5, 6, 2}}}) {
    const auto function = runtime.jit("gradients", all_of(cases));
    expect_finite_differences(
        cases, [&](const Array& x) { return function(placed(x)); }, some(shape));
  }
}

TEST_P(Programs, GradientsThroughLoopsAndBranchesMatchFiniteDifferences) {
  const Cases cases = control_cases();
  const auto function = runtime.jit("gradients", all_of(cases));
  expect_finite_differences(
      cases, [&](const Array& x) { return function(placed(x)); }, some({3, 4}));
}

TEST_P(Programs, GradientsOverDynamicAxesMatchFiniteDifferences) {
  for (const auto& [cases, axes, small, large] :
       {std::tuple(structural_cases(), Axes(0), Shape(3, 4), Shape(19, 4)),
        {control_cases(), {0}, {2, 4}, {5, 4}},
        {image_cases(), {0, 1, 2}, {1, 3, 4, 2}, {3, 6, 5, 2}}}) {
    const auto function = runtime.jit("gradients", all_of(cases));
    const auto evaluate = [&, marked = axes](const Array& x) {
      return function(dynamic(placed(x), marked));
    };
    expect_finite_differences(cases, evaluate, some(small));
    expect_finite_differences(cases, evaluate, some(large));
  }
  EXPECT_EQ(runtime.stats().compiles, 3U);
}

TEST_P(Programs, AGradientHasTheFormAndDtypesOfItsArgument) {
  using Parameters = std::tuple<Tensor, Tensors>;
  const auto loss = [](X x, const Parameters& parameters, int power) {
    const auto& [half, rest] = parameters;
    return std::tuple(sum(pow(x * half, power)) + sum(rest[0] * stop_gradient(rest[1])), x + 1);
  };
  const Array halves = Array::copy_of({Float16(1), Float16(3)}, {2});
  const auto [value, gradient] = run(
      value_and_grad<1>(loss), counting({2}, 1.0F),
      std::tuple(halves, std::vector{counting<double>({2}), counting({2}, 5.0F), counting({0})}),
      2);
  EXPECT_EQ(std::get<0>(value).item<double>(), 1 + 36 + 6);
  EXPECT_THAT(floats(std::get<1>(value)), ElementsAre(2, 3));
  const auto& [by_half, by_rest] = gradient;
  EXPECT_THAT(by_half.to_vector<Float16>(), ElementsAre(2, 24));
  EXPECT_THAT(doubles(by_rest[0]), ElementsAre(5, 6));
  EXPECT_THAT(floats(by_rest[1]), ElementsAre(0, 0));
  EXPECT_EQ(by_rest[2].shape(), Shape(0));
}

TEST_P(Programs, TheGradientOfAHalfIsRoundedOnceHoweverManyTermsItHas) {
  const auto total = [](X w) {
    const auto add = [&](X /*i*/, X so_far) {
      return so_far +
             (take(w, 0) + sum(dynamic_update_slice(w, slice(w, {{1}}), {0}))).astype(DType::f32);
    };
    return fori_loop(0, 1024, add, 0.0F);
  };
  EXPECT_THAT(
      run(grad(total), Array::copy_of({BFloat16(1), BFloat16(1)}, {2})).to_vector<BFloat16>(),
      ElementsAre(1024, 2048));
}

TEST_P(Programs, AKinkHasAFixedGradientAndNestedGradientsStayApart) {
  const auto gradients = run(
      [](X zeros) {
        const auto of = [&](const Function& f) {
          return grad([&](X x) { return sum(f(x)); })(zeros);
        };
        return Tensors{of([](X x) { return abs(x); }), of([](X x) { return maximum(x, 0); }),
                       of([](X x) { return max(x); }),
                       of([](X x) { return pow(x, 0) + pow(0, x + 2); }),
                       of([](X x) { return x * grad([&](X y) { return sum(x + y); })(x); })};
      },
      Array::copy_of({0.0, 0.0}, {2}));
  const std::array wanted{0.0, 0.5, 0.5, 0.0, 1.0};
  for (std::size_t i = 0; i < wanted.size(); ++i)
    EXPECT_THAT(doubles(gradients[i]), testing::Each(wanted.at(i))) << i;
}

}  // namespace
}  // namespace jitkeep::test
