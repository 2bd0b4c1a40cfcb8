// Which kernel serves a shape. programs/general_test.cpp and the random programs check the bits.
#include <future>

#include "helpers/arrays.h"
#include "helpers/environment.h"
#include "helpers/eventually.h"
#include "support/files/install_layout.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::test {
namespace {

using X = const Tensor&;

class AutoDynamic : public testing::Test {
 protected:
  Runtime start(Config config = {}) const {
    config.directory = cache_.path();
    config.auto_dynamic = true;
    return Runtime(config);
  }

  static void expect_totals(const auto& function, std::initializer_list<int> lengths) {
    for (const int n : lengths)
      EXPECT_EQ(function(counting({n})).template item<float>(), total_of_counting(n)) << n;
  }

  TemporaryDirectory cache_;
  Runtime runtime = start();
};

TEST(AutoDynamicSetting, IsOnUnlessItIsTurnedOff) {
  const auto compiles_with = [](const std::optional<std::string>& value) {
    const ScopedVariable variable("JITKEEP_AUTO_DYNAMIC", value);
    const Runtime runtime(without_disk());
    for (int n = 2; n < 7; ++n) runtime.jit("total", total)(counting({n}));
    return runtime.stats().compiles;
  };
  EXPECT_EQ(compiles_with(std::nullopt), 2U);
  EXPECT_EQ(compiles_with("off"), 5U);
}

TEST_F(AutoDynamic, TheSecondShapeCompilesForAllButZeroAndOne) {
  const auto function = runtime.jit("total", total);
  expect_totals(function, {5, 9, 2, 100, 1000, 5, 9});
  EXPECT_EQ(runtime.stats().compiles, 2U);
  EXPECT_THAT(runtime.explain().text(), HasSubstr("(f32[?]): generalised"));
  EXPECT_THAT(runtime.explain().text(), HasSubstr("Advice: none"));
  expect_totals(function, {1, 0});
  EXPECT_EQ(runtime.stats().compiles, 4U);
}

TEST_F(AutoDynamic, TheBodyStillSeesAndBranchesOnItsShape) {
  const auto function =
      runtime.jit("branch", [](X x) { return x.shape()[0] % 2 == 0 ? sum(x) : max(x); });
  for (int n = 2; n < 20; ++n)
    EXPECT_EQ(function(counting({n})).item<float>(),
              n % 2 == 0 ? total_of_counting(n) : static_cast<float>(n - 1));
  EXPECT_EQ(runtime.stats().compiles, 4U);
}

TEST_F(AutoDynamic, LengthsThatWereEqualOrFixedMayPartLater) {
  const auto function =
      runtime.jit("sums", [](X x) { return sum(reshape(x, {-1, x.shape()[2]}), 0); });
  for (const Shape& shape :
       {Shape{2, 2, 3}, {4, 4, 3}, {6, 6, 3}, {4, 5, 3}, {4, 5, 7}, {9, 2, 4}}) {
    const std::int64_t rows = shape[0] * shape[1];
    EXPECT_EQ(floats(function(counting(shape)))[0],
              total_of_counting(static_cast<int>(rows)) * static_cast<float>(shape[2]));
  }
  EXPECT_EQ(runtime.stats().compiles, 4U);
}

TEST_F(AutoDynamic, CapturesKeepTheirPlacesWhateverTheLengths) {
  const Runtime verifying = start({.verify = true});
  const auto function = verifying.jit("mix", [a = counting({20}), b = counting({20}, 100.0F)](X x) {
    return (x - constant(b)) * 5 + (x - constant(a)) * 7;
  });
  for (int round = 0; round < 2; ++round) {
    for (int rows = 2; rows < 30; ++rows)
      EXPECT_EQ(floats(function(counting({rows, 20})))[1], -500) << rows;
  }
  EXPECT_EQ(verifying.stats().compiles, 2U);
  EXPECT_EQ(verifying.stats().stale_calls, 0U);
}

TEST_F(AutoDynamic, ALargeProductHasTheSameBitsHoweverItsFactorLies) {
  const auto body = [](X a, X b) { return matmul(sin(a), b); };
  const auto own = Runtime(without_disk({.auto_dynamic = false})).jit("product", body);
  const Array values = runtime.jit("values", [] { return random_normal(1, {300 * 130}); })();
  for (const std::int64_t stride : {0, 1, 130}) {
    const auto general = runtime.jit("product", body);
    const Array b = Array::view(values.values<float>().data(), {300, 130}, {stride, 1});
    for (const int rows : {20, 30, 100})
      EXPECT_TRUE(bits_of(general(counting({rows, 300}), b)) ==
                  bits_of(own(counting({rows, 300}), b)))
          << stride;
  }
}

TEST_F(AutoDynamic, ConstantsAloneAreNotGeneralised) {
  const auto function = runtime.jit("scale", [](X x, int by) { return x * by; });
  for (int by = 2; by < 6; ++by) EXPECT_EQ(floats(function(counting({3}), by))[2], 2 * by);
  EXPECT_EQ(runtime.stats().compiles, 4U);
}

TEST_F(AutoDynamic, ExplainSaysWhyAGraphWasNotGeneralised) {
  const auto unrolled = runtime.jit("unrolled", [](Tensor x) {
    for (std::int64_t i = 0; i < x.shape()[0]; ++i) x = tanh(x);
    return x;
  });
  for (const int n : {2, 3}) unrolled(counting({n}));
  EXPECT_THAT(runtime.explain().text(),
              HasSubstr("not generalised, as more than its lengths changed"));

  // Three columns of exponentials are added down each column, and many side by side.
  const auto columns = runtime.jit("columns", [](X x) { return sum(exp(-x), 0); });
  for (const int n : {40, 3}) columns(counting({50, n}));
  EXPECT_THAT(runtime.explain().text(), HasSubstr("would add in another order"));
}

TEST_F(AutoDynamic, AnotherProcessFindsTheGeneralKernelForItsFirstShape) {
  expect_totals(runtime.jit("total", total), {5, 9});
  const Runtime later = start({.on_compile = OnCompile::error});
  expect_totals(later.jit("other", total), {77, 5, 300});
  EXPECT_EQ(later.stats().disk_hits, 1U);

  const TemporaryDirectory no_compiler;
  std::filesystem::create_symlink(default_helper_directory() / "jitkeep-store",
                                  no_compiler.path() / "jitkeep-store");
  const Runtime bare = start({.helper_directory = no_compiler.path()});
  expect_totals(bare.jit("total", total), {78, 301});
}

TEST_F(AutoDynamic, StoredKernelsOfSingleShapesAreUsedRatherThanCompiling) {
  expect_totals(Runtime({.directory = cache_.path(), .auto_dynamic = false}).jit("total", total),
                {5, 9, 12});
  expect_totals(start({.on_compile = OnCompile::error}).jit("total", total), {12, 9, 5});
}

TEST_F(AutoDynamic, ThreadsWithNewShapesShareOneCompile) {
  const auto function = runtime.jit("total", total);
  std::vector<std::future<void>> threads(16);
  for (int n = 2; std::future<void>& thread : threads)
    thread =
        std::async(std::launch::async, [&, length = n++] { expect_totals(function, {length}); });
  for (std::future<void>& thread : threads) thread.get();
  EXPECT_EQ(runtime.stats().compiles, 2U);
}

TEST_F(AutoDynamic, ACallThatWillNotWaitUsesTheGeneralKernel) {
  const auto function = runtime.jit("total", total);
  expect_totals(function, {5, 9});
  EXPECT_TRUE(function.is_ready(counting({30})));
  EXPECT_THAT(function.try_call(counting({30})),
              testing::Optional(testing::ResultOf(floats, ElementsAre(435))));
}

TEST_F(AutoDynamic, APinnedShapeGetsItsOwnKernelAndOutlastsAClear) {
  const auto function = runtime.jit("total", total);
  expect_totals(function, {5, 9});
  const KernelPin pin = function.pin(counting({9}));
  runtime.clear();
  const std::uint64_t traces = runtime.stats().traces;
  expect_totals(function, {9});
  EXPECT_EQ(runtime.stats().traces, traces);
}

TEST_F(AutoDynamic, AHotShapeGetsItsOwnKernelWithNoNewTraceOrAnswer) {
  float bias = 1;
  const auto function = runtime.jit("hot", [&](X x) { return sum(tanh(x / 1000) + bias, 1); });
  function(counting({5, 40}));
  const Array x = counting({900, 40});
  const std::vector<float> first = floats(function(x));
  bias = 2;
  ASSERT_TRUE(eventually([&] {
    for (int call = 0; call < 100; ++call) EXPECT_TRUE(floats(function(x)) == first);
    return runtime.stats().compiles == 3;
  }));
  for (int call = 0; call < 1000; ++call) ASSERT_TRUE(floats(function(x)) == first);
  EXPECT_EQ(runtime.stats().traces, 2U);
  EXPECT_EQ(runtime.stats().signatures, 2U);
  EXPECT_THAT(runtime.explain().text(), HasSubstr("this shape is hot"));
}

TEST_F(AutoDynamic, ClearReturnsAllThatGeneralisingTook) {
  const auto function = runtime.jit("total", total);
  expect_totals(function, {5, 9, 11});
  runtime.clear();
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
}

}  // namespace
}  // namespace jitkeep::test
