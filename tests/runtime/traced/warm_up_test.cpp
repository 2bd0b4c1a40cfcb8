// Compiling ahead of the call, and calls that must not wait.
#include "helpers/eventually.h"
#include "helpers/supply.h"

namespace jitkeep::test {
namespace {

class WarmingUp : public Supply {
 protected:
  /// Its first worker starts only when `release` is called.
  Config with_held_worker() const {
    return with_worker(R"(until [ -e "$0.go" ] || [ ! -e "$0" ]; do sleep 0.01; done)",
                       {.compile_jobs = 2});
  }
  bool is_held() const { return exists(folder.path() / "helpers/jitkeep-mlir.started"); }
  void release() const { create_directory(folder.path() / "helpers/jitkeep-mlir.go"); }
};

TEST_F(WarmingUp, AListOfSignaturesNeedsNoDataGivesNoWarningAndLeavesNothingToCompile) {
  const Runtime runtime(config());
  const auto scaled =
      runtime.jit("scaled", [](const Tensor& x, int factor) { return sum(x) * factor; });
  std::vector<std::tuple<Placeholder, int>> signatures;
  for (int length = 1; length <= 30; ++length)
    signatures.emplace_back(Placeholder(DType::f32, {length}), 2);
  EXPECT_EQ(logged_by([&] { scaled.warm_up_each(signatures).wait(); }), "");
  scaled.warm_up(Placeholder(DType::f32, {1, 2}).dynamic(0), 3).wait();

  runtime.configure({.on_compile = OnCompile::error});
  EXPECT_EQ(scaled(counting({30}), 2).item<float>(), 2 * total_of_counting(30));
  EXPECT_EQ(scaled(dynamic(counting({9, 2}), 0), 3).item<float>(), 3 * total_of_counting(18));
  EXPECT_TRUE(scaled.warm_up(counting({7}), 2).done());
  EXPECT_EQ(runtime.stats().traces, 31U);
  EXPECT_EQ(runtime.stats().memory_hits, 2U);
}

TEST_F(WarmingUp, ACallerUsesItsFallbackUntilTheKernelIsThereAndOthersCompileMeanwhile) {
  const Runtime runtime(with_held_worker());
  const auto function = runtime.jit("total", total);
  const Array x = counting({4});
  EXPECT_FALSE(function.is_ready(x));
  EXPECT_FALSE(function.try_call(x));
  ASSERT_TRUE(eventually([&] { return is_held(); }));
  const WarmUp joined = function.warm_up(x);
  function.warm_up(counting({5})).wait();
  EXPECT_FALSE(joined.done() || function.is_ready(x) || function.try_call(x));

  release();
  joined.wait();
  EXPECT_TRUE(function.is_ready(x));
  EXPECT_EQ(function.try_call(x).value().item<float>(), 6);
  const auto fresh = runtime.jit("fresh", [](const Tensor& t) { return sum(t); });
  EXPECT_TRUE(fresh.is_ready(x));
  EXPECT_EQ(fresh.try_call(x).value().item<float>(), 6);
  EXPECT_EQ(runtime.stats().compiles, 2U);
  runtime.clear();
  EXPECT_FALSE(function.is_ready(x));
}

TEST_F(WarmingUp, AFailureReachesWhoWaitsAndTheNextTryOnce) {
  const Runtime runtime(with_worker("echo out of registers >&2; exit 1"));
  const auto function = runtime.jit("total", total);
  const auto failure = fails_with(ErrorCode::compile_failed, "total(f32[4])", "out of registers");
  EXPECT_THAT([&] { function.warm_up(counting({4})).wait(); }, failure);
  EXPECT_THAT([&] { function.try_call(counting({4})); }, failure);
  EXPECT_TRUE(eventually([&] { return function.try_call(counting({4})).has_value(); }));
}

TEST_F(WarmingUp, GoesOnAfterItsFunctionArgumentsAndRuntimeAreGone) {
  const Config held = with_held_worker();
  const WarmUp warm_up = Runtime(held).jit("total", total).warm_up(counting({4}));
  release();
  warm_up.wait();
  EXPECT_EQ(call_once(held).disk_hits, 1U);
}

TEST_F(WarmingUp, DoesNotHoldUpExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave_early = [] {
    static const Runtime runtime(without_disk());
    const auto function = runtime.jit("total", total);
    for (int length = 1; length <= 200; ++length) function.warm_up(counting({length}));
    if (!eventually([&] { return runtime.stats().compiles > 0; })) std::abort();
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): that is what is tested.
  };
  EXPECT_EXIT(leave_early(), testing::ExitedWithCode(0), "^$");
}

}  // namespace
}  // namespace jitkeep::test
