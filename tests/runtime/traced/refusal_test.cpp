// What loops, gradients, dynamic axes, indexing and windows refuse, and in which words.
#include <functional>

#include "helpers/arrays.h"

namespace jitkeep::test {
namespace {

using X = const Tensor&;

class Refusals : public testing::Test {
 protected:
  /// A call on an f32[3, 4], not yet made.
  std::function<void()> calling(const std::function<Tensor(X)>& body,
                                const Axes& dynamic_axes = {}) {
    return [=, this] { runtime.jit("model", body)(dynamic(counting({3, 4}), dynamic_axes)); };
  }

  Runtime runtime{without_disk()};
};

TEST_F(Refusals, ACarryOrABranchThatChangesItsType) {
  const auto looping = [&](Tensor (*body)(X)) {
    return calling(
        [=](X x) { return fori_loop(0, 2, [&](X /*i*/, X carry) { return body(carry); }, x); });
  };
  EXPECT_THAT(
      looping([](X x) { return sum(x, 0); }),
      fails_with(
          ErrorCode::shape_mismatch,
          "model: fori_loop(0, 2): carry 0 is f32[3, 4] at first, but the body gives f32[4]"));
  EXPECT_THAT(looping([](X x) { return x > 0; }),
              fails_with(ErrorCode::wrong_dtype, "bool[3, 4]", "astype"));
  EXPECT_THAT(
      calling([](X x) { return cond(true, [&] { return x; }, [&] { return transpose(x); }); }),
      fails_with(ErrorCode::shape_mismatch, "first branch", "f32[4, 3]"));
  EXPECT_THAT(calling([](X x) {
                const auto grow = [](const std::vector<Tensor>& all) {
                  return std::vector{all[0], all[0]};
                };
                return while_loop([](const auto& /*all*/) { return true; }, grow,
                                  std::vector{x})[0];
              }),
              fails_with(ErrorCode::shape_mismatch, "sizes [1]", "[2]"));
}

TEST_F(Refusals, AConditionABoundOrAScanOfTheWrongShape) {
  const auto same = [](X /*i*/, X carry) { return carry; };
  const auto skip = [](X carry, const auto& /*x*/) { return std::tuple(carry, std::tuple()); };
  EXPECT_THAT(calling([](X x) { return cond(x > 0, [&] { return x; }, [&] { return x; }); }),
              fails_with(ErrorCode::shape_mismatch, "rank 0", "use where"));
  EXPECT_THAT(calling([&](X x) { return fori_loop(0, 2.5, same, x); }),
              fails_with(ErrorCode::wrong_dtype, "integers"));
  EXPECT_THAT(calling([&](X x) { return std::get<0>(scan(skip, x, std::tuple(x, transpose(x)))); }),
              fails_with(ErrorCode::shape_mismatch, "lengths 3 and 4"));
  EXPECT_THAT(calling([&](X x) { return std::get<0>(scan(skip, x, sum(x))); }),
              fails_with(ErrorCode::shape_mismatch, "needs an axis"));
  EXPECT_THAT(calling([&](X x) { return std::get<0>(scan(skip, x, std::tuple())); }),
              fails_with(ErrorCode::invalid_argument, "iota"));
}

TEST_F(Refusals, ATensorThatLeaksFromABodyAndTracingGoesOnAfterABodyThrows) {
  EXPECT_THAT(calling([](X x) {
                Tensor leaked;
                fori_loop(0, 2, [&](X /*i*/, X carry) { return leaked = carry + 1; }, x);
                return leaked;
              }),
              fails_with(ErrorCode::outside_trace, "loop body or branch"));
  const auto recovers = runtime.jit("recovers", [](X x) {
    try {
      return fori_loop(0, 2, [](X /*i*/, X carry) { return matmul(carry, carry); }, x);
    } catch (const Error&) {
      return x + 1;
    }
  });
  EXPECT_THAT(floats(recovers(counting({2}))), ElementsAre(1, 2));
}

TEST_F(Refusals, AGradientThatIsNotDefined) {
  const auto halved = [](X x) {
    return while_loop([](X y) { return sum(y) > 1; }, [](X y) { return y / 2; }, x);
  };
  EXPECT_THAT(calling(grad([&](X x) { return sum(halved(x)); })),
              fails_with(ErrorCode::no_gradient, "while_loop", "stop_gradient"));
  EXPECT_NO_THROW(calling(grad([&](X x) { return sum(x * halved(stop_gradient(x))); }))());
  EXPECT_THAT(calling(grad([](X x) { return x * x; })),
              fails_with(ErrorCode::no_gradient, "gives f32[3, 4]", "sum or mean"));
  EXPECT_THAT(calling(grad([](X x) { return argmax(x); })),
              fails_with(ErrorCode::no_gradient, "gives i64[]"));
  EXPECT_THAT(calling([](X x) { return grad(total)(x > 0); }),
              fails_with(ErrorCode::no_gradient, "by bool[3, 4]"));
}

TEST_F(Refusals, ReadingADynamicLengthAsAnInteger) {
  const auto refused = fails_with(ErrorCode::dynamic_length, "is dynamic", "Tensor::length");
  EXPECT_THAT(calling([](X x) { return x * x.shape()[0]; }, 0), refused);
  EXPECT_THAT(calling([](X x) { return x * x.length(0).value(); }, 0), refused);
  EXPECT_THAT(calling([](X x) { return x * *x.shape().begin(); }, -1), refused);
  EXPECT_NO_THROW(calling([](X x) { return x * x.shape()[1] + x.length(0); }, 0)());

  Shape kept;
  calling([&](X x) { return reshape(x, kept = x.shape()); }, 0)();
  EXPECT_EQ(to_string(kept), "[?, 4]");
  EXPECT_THAT(calling([&](X x) { return reshape(x, kept); }, 0),
              fails_with(ErrorCode::outside_trace, "dynamic length"));
  EXPECT_THAT(calling(total, 2),
              fails_with(ErrorCode::invalid_argument, "f32[3, 4] has no axis 2"));
}

TEST_F(Refusals, DynamicLengthsThatDoNotFitInOneCall) {
  const auto model = runtime.jit("model", [](X x, X y) { return max(reshape(x + y, {-1, 2})); });
  const auto call = [&](int a, int b) {
    return [&model, a, b] {
      return model(dynamic(counting({a}), 0), dynamic(counting({b}), 0)).item<float>();
    };
  };
  const auto unequal = fails_with(ErrorCode::shape_mismatch, "model: add(f32[n0], f32[n1])",
                                  "n0 is 4 (axis 0 of argument 0), n1 is 1 (axis 0 of argument 1)");
  EXPECT_THAT(call(4, 1), unequal);
  EXPECT_EQ(runtime.stats().compiles, 0U);
  EXPECT_EQ(call(4, 4)(), 6);
  EXPECT_THAT(call(4, 1), unequal);
  EXPECT_THAT(call(5, 5),
              fails_with(ErrorCode::shape_mismatch, "do not make shape [-1, 2]", "n0 is 5"));
  EXPECT_THAT(call(0, 0), fails_with(ErrorCode::shape_mismatch, "no extreme"));
  EXPECT_EQ(call(40, 40)(), 78);
  EXPECT_EQ(runtime.stats().compiles, 1U);
}

TEST_F(Refusals, ADynamicResultThatNoArrayCouldHold) {
  const auto cube = runtime.jit("cube", [](X x) {
    return broadcast_to(1, {x.length(0), x.length(0), x.length(0), x.length(0) - 2});
  });
  EXPECT_EQ(cube(dynamic(counting({3}), 0)).size(), 27U);
  EXPECT_THAT([&] { cube(dynamic(counting({1}), 0)); },
              fails_with(ErrorCode::shape_mismatch, "negative length"));
  EXPECT_THAT([&] { cube(dynamic(counting({100'000}), 0)); },
              fails_with(ErrorCode::invalid_argument, "too large"));
}

TEST_F(Refusals, IndicesWindowsAndKeysThatMakeNoSense) {
  const auto image = [](X x) { return reshape(x, {1, 3, 4, 1}); };
  const std::vector<std::tuple<std::function<Tensor(X)>, ErrorCode, const char*>> cases{
      {[](X x) { return take(x, 3, 0); }, ErrorCode::shape_mismatch, "no such index"},
      {[](X x) { return take(x, x); }, ErrorCode::wrong_dtype, "must be an integer"},
      {[](X x) { return dynamic_slice(x, {0}, {1, 1}); }, ErrorCode::shape_mismatch,
       "each of 2 axes"},
      {[](X x) { return dynamic_slice(x, {0, 0}, {4, 1}); }, ErrorCode::shape_mismatch,
       "does not fit"},
      {[](X x) { return stack({x, transpose(x)}); }, ErrorCode::shape_mismatch, "differ"},
      {[](X x) { return max_pool(x, 2); }, ErrorCode::shape_mismatch,
       "[batch, height, width, channels]"},
      {[&](X x) { return max_pool(image(x), 4); }, ErrorCode::shape_mismatch, "fit in 3 rows"},
      {[&](X x) { return avg_pool(image(x), 2, {.stride = 0}); }, ErrorCode::invalid_argument,
       "stride is [0]"},
      {[&](X x) { return max_pool(image(x), 2, {.padding = 2}); }, ErrorCode::invalid_argument,
       "nothing else"},
      {[&](X x) { return conv2d(image(x), image(x)); }, ErrorCode::shape_mismatch,
       "filters take 4"},
      {[](X x) { return random_normal(sum(x)); }, ErrorCode::wrong_dtype, "integers, not f32"},
      {[](X /*x*/) { return random_bits(iota(2), {2}); }, ErrorCode::shape_mismatch, "rank 0"},
      {[](X /*x*/) { return iota(-1); }, ErrorCode::invalid_argument, "negative"}};
  for (const auto& [body, code, words] : cases) EXPECT_THAT(calling(body), fails_with(code, words));
}

TEST_F(Refusals, AGraphThatIsTooLargeOrNestsTooDeep) {
  EXPECT_THAT(calling([](Tensor x) {
                for (int step = 0; step < 100'000'000; ++step) x = sin(x);
                return x;
              }),
              fails_with(ErrorCode::graph_too_large, "model", "1,048,576 nodes", "fori_loop"));
  const std::function<Tensor(X)> endless = [&](X x) { return cond(true, endless, total, x); };
  EXPECT_THAT(calling(endless), fails_with(ErrorCode::graph_too_large, "64 deep"));
  // Each gradient copies the loops inside a loop.
  const auto nested = [](X x) {
    const auto wide = [](X /*i*/, Tensor y) {
      for (int step = 0; step < 1000; ++step) y = y + 1;
      return y;
    };
    const auto outer = [&](X /*i*/, X y) { return y * fori_loop(0, 2, wide, stop_gradient(y)); };
    return sum(fori_loop(0, 2, outer, x));
  };
  EXPECT_THAT(calling([&](Tensor x) {
                for (int step = 0; step < 300; ++step) x = grad(nested)(x);
                return x;
              }),
              fails_with(ErrorCode::graph_too_large, "1,048,576 nodes"));
  EXPECT_EQ(runtime.stats().workers_started, 0U);
}

}  // namespace
}  // namespace jitkeep::test
