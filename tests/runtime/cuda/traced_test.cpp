// Traced functions on every device, against the reference that the CPU's kernels answer to.
#include <cmath>
#include <random>

#include "fixture.h"
#include "reference/random_program.h"
#include "runtime/programs/back_end.h"

namespace jitkeep::test {
namespace {

constexpr BackEnd kGpu{
    .name = "gpu", .start = Gpu::start, .stop = Gpu::stop, .place = [](const Array& array) {
      return cuda::to_device(array);
    }};

INSTANTIATE_TEST_SUITE_P(Gpu, Programs, testing::Values(kGpu));

class Traced : public Gpu {
 protected:
  /// Runs now on each device, and compares at the end of the test.
  template <class Body>
  void check(const std::string& label, const reference::Value& wanted, Body body,
             const Array& first, const auto&... more) {
    for (int device = 0; device < cuda::device_count(); ++device) {
      expect(label, wanted, runtime.jit(label, body)(cuda::to_device(first, device), more...));
    }
  }

  void expect(const std::string& label, const reference::Value& wanted, const Array& got) {
    EXPECT_TRUE(got.device().has_value());
    promises_.push_back({label, wanted, got});
  }

  /// For sums that no order of adding can round.
  static reference::Value exact(reference::Value value) {
    for (reference::Cell& cell : value.cells) cell.slack = 0;
    return value;
  }

  void TearDown() override {
    std::size_t elements = 0;
    std::size_t tightly_checked = 0;
    for (const auto& [label, wanted, got] : std::exchange(promises_, {})) {
      const reference::Verdict verdict = reference::compare(got.to_host(), wanted);
      EXPECT_EQ(verdict.mismatch, "") << label;
      elements += verdict.elements;
      tightly_checked += verdict.tightly_checked;
    }
    EXPECT_GE(tightly_checked, elements / 3 * 2) << "loose bounds would let anything pass";
    Gpu::TearDown();
  }

  /// Small whole numbers, so that sums of them are exact in any order.
  template <class T = float>
  Array some(const Shape& shape) {
    std::vector<T> values(counting<int>(shape).size());
    for (auto&& value : values) value = static_cast<T>(static_cast<int>(random_() % 7) - 3);
    return Array::copy_of(values, shape);
  }

  Runtime runtime = make_runtime();

 private:
  struct Promise {
    std::string label;
    reference::Value wanted;
    Array got;
  };

  std::vector<Promise> promises_;
  std::minstd_rand random_{1};  // NOLINT(bugprone-random-generator-seed): tests are seeded.
};

class TracedRandomly : public Traced, public testing::WithParamInterface<unsigned> {};

// `--gtest_random_seed=N` tries other programs.
TEST_P(TracedRandomly, ProgramsAgreeWithTheReference) {
  const unsigned first = 1000U * GTEST_FLAG_GET(random_seed) + 50 * GetParam();
  for (unsigned seed = first; seed < first + 50; ++seed) {
    const RandomProgram program(seed);
    for (int device = 0; device < cuda::device_count(); ++device) {
      // The other two are copied over with their strides.
      std::array<Array, 3> arguments = program.arguments();
      arguments.at(seed % 3) = cuda::to_device(arguments.at(seed % 3), device);
      const auto [a, b] = std::apply(runtime.jit("random", std::cref(program)), arguments);
      const std::string label = "seed " + std::to_string(seed) + ":\n" + program.listing();
      expect(label, program.expected(0), a);
      expect(label, program.expected(1), b);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, TracedRandomly, testing::Values(0, 1));

TEST_F(Traced, EveryFunctionKeepsItsDigitsInfinitiesAndNans) {
  for (const Array& x :
       {awkward_and_ordinary_numbers<float>(), awkward_and_ordinary_numbers<double>()}) {
    for (const auto& [name, function] : real_functions()) {
      check(name, reference::unary(name, reference::from_array(x)), function, x);
    }
  }
}

TEST_F(Traced, ReductionsAreRightInEveryWayOfSpreadingThem) {
  const std::vector<std::pair<Shape, reference::Index>> cases{
      {{700, 5}, {1}},        // several teams in a warp
      {{20, 100}, {1}},       // a warp
      {{3, 2500}, {1}},       // a block
      {{40'001}, {0}},        // blocks, and a second launch
      {{30, 300}, {0}},       // a thread
      {{9000, 3}, {0}},       // threads, and a second launch
      {{6, 70, 50}, {0, 2}},  // two loops of terms
  };
  for (const auto& [shape, axes] : cases) {
    const Array x = some(shape);
    const Array whole = some<int>(shape);
    const Axes axis = axes;
    const auto reduced = [&](const char* name, const Array& array) {
      return reference::reduce(name, reference::from_array(array), {axis.begin(), axis.end()},
                               false);
    };
    const auto both = [axis](const Tensor& real, const Tensor& integer) {
      return std::tuple(sum(real, axis), max(integer, axis));
    };
    for (int device = 0; device < cuda::device_count(); ++device) {
      const auto [total, most] = runtime.jit("both", both)(cuda::to_device(x, device), whole);
      expect("sum of " + to_string(shape), exact(reduced("sum", x)), total);
      expect("max of " + to_string(shape), reduced("max", whole), most);
    }
  }
}

TEST_F(Traced, ProductsAreRightForEveryTileAndLayout) {
  const std::vector<std::pair<Shape, Shape>> cases{
      {{37, 21}, {21, 19}},       {{70, 33}, {33, 65}},   {{257, 5}, {5, 260}},
      {{3, 20, 17}, {3, 17, 18}}, {{2, 3, 9, 8}, {8, 5}}, {{4, 5000}, {5000, 4}},
      {{1, 40}, {40, 33}}};
  const auto product = [](const Tensor& a, const Tensor& b) { return matmul(a, b); };
  for (const auto& [left, right] : cases) {
    const Array a = some(left);
    const Array b = some(right);
    check(to_string(left),
          exact(reference::matmul(reference::from_array(a), reference::from_array(b))), product, a,
          b);
  }

  const Array a = some<std::int64_t>({18, 40});
  const Array turned = Array::view(a.values<std::int64_t>(), {40, 18}, {1, 40});
  check("transposed", reference::matmul(reference::from_array(a), reference::from_array(turned)),
        product, a, turned);
  const Array flags = some<bool>({20, 20});
  check("of bools", reference::matmul(reference::from_array(flags), reference::from_array(flags)),
        product, flags, flags);
}

TEST_F(Traced, AGridTakesSeveralTurnsOverALargeArray) {
  const Array x = counting<int>({1'200'003});
  const Array y = runtime.jit(
      "back", [](const Tensor& v) { return slice(v, {{.step = -1}}) + v; })(cuda::to_device(x));
  EXPECT_EQ(y.to_vector<int>(), std::vector<int>(x.size(), 1'200'002));
}

TEST_F(Traced, ALongSumKeepsItsDigitsAndANanWinsEveryExtreme) {
  std::vector<float> values(300'001, 0.1F);
  const auto summary =
      runtime.jit("summary", [](const Tensor& x) { return std::tuple(mean(x), max(x), min(x)); });
  EXPECT_FLOAT_EQ(
      std::get<0>(summary(cuda::to_device(Array::view(values, {values.size()})))).item<float>(),
      0.1F);
  values[123'457] = NAN;
  const auto [average, most, least] =
      summary(cuda::to_device(Array::view(values, {values.size()})));
  EXPECT_TRUE(std::isnan(most.item<float>()) && std::isnan(least.item<float>()));
}

TEST_F(Traced, IntegersWrapAndAFloatOutOfRangeBecomesTheLowest) {
  const auto [whole, wrapped, power] = runtime.jit(
      "edges",
      [](const Tensor& x, const Tensor& n) {
        return std::tuple(x.astype(DType::i32), abs(n) + n * n, pow(n, -abs(x).astype(DType::i32)));
      })(cuda::to_device(Array::copy_of({-1.9F, 3e9F, NAN}, {3})),
         Array::copy_of({-1, INT32_MAX, INT32_MIN}, {3}));
  EXPECT_THAT(whole.to_vector<int>(), ElementsAre(-1, INT32_MIN, INT32_MIN));
  EXPECT_THAT(wrapped.to_vector<int>(), ElementsAre(2, INT32_MIN, INT32_MIN));
  EXPECT_THAT(power.to_vector<int>(), ElementsAre(-1, 0, 0));
}

TEST_F(Traced, ZerosKeepTheirSigns) {
  const auto [chosen, least, most] = runtime.jit("zeros", [](const Tensor& x) {
    return std::tuple(1 / where(x < 0, x, 0), 1 / minimum(x, 0), 1 / maximum(x, 0));
  })(cuda::to_device(Array::scalar(-0.0F)));
  EXPECT_THAT((std::array{chosen.item<float>(), least.item<float>(), most.item<float>()}),
              ElementsAre(HUGE_VALF, -HUGE_VALF, HUGE_VALF));
}

TEST_F(Traced, AgreesColdFromMemoryAndFromDiskOnABorrowedView) {
  const Array owner = cuda::to_device(counting({2, 3}));
  const Array reversed = cuda::view(cuda::data<float>(owner) + 2, {3, 2}, {-1, 3});
  EXPECT_THAT(floats(reversed), ElementsAre(2, 5, 1, 4, 0, 3));
  const auto rows = runtime.jit("rows", [](const Tensor& x) { return sum(x, 1); });
  EXPECT_THAT(floats(rows(reversed)), ElementsAre(7, 5, 3));
  EXPECT_THAT(floats(rows(reversed)), ElementsAre(7, 5, 3));
  runtime.clear();
  EXPECT_THAT(floats(rows(reversed)), ElementsAre(7, 5, 3));
  const Stats stats = runtime.stats();
  EXPECT_THAT((std::array{stats.compiles, stats.memory_hits, stats.disk_hits}),
              ElementsAre(1, 1, 1));
}

TEST_F(Traced, ACaptureOnTheGpuTakesTheCallThere) {
  const Array weights = cuda::to_device(counting({20}));
  const Array borrowed = cuda::view(cuda::data<float>(weights), {20});
  const Array on_host = counting({20});
  const Array y = runtime.jit("mix", [&](const Tensor& x) {
    return sum(x * constant(weights) + constant(borrowed) + constant(on_host));
  })(Array::scalar(2.0F));
  EXPECT_EQ(y.device(), 0);
  EXPECT_EQ(y.item<float>(), 4 * total_of_counting(20));
}

TEST_F(Traced, AResultCanBeReadAfterItsStreamIsGone) {
  Array y;
  {
    const OwnedStream stream;
    const cuda::StreamScope scope(stream);
    y = runtime.jit("total", total)(cuda::to_device(counting({9})));
  }
  EXPECT_EQ(y.item<float>(), total_of_counting(9));
}

TEST_F(Traced, ACapturedCallRunsAgainAfterAClear) {
  const OwnedStream stream;
  const cuda::StreamScope scope(stream);
  const Array x = zeros();
  Array y;
  const CapturedGraph graph(stream, [&] {
    adder(runtime, 1).kernel("add").launch({.block = 32}, x);
    y = runtime.jit("spread", [](const Tensor& v) { return sum(v - min(v) + v); })(x.copy());
  });
  for (const int wanted : {32, 64}) {
    runtime.clear();
    graph.launch(stream);
    EXPECT_EQ(y.item<std::int64_t>(), wanted);
  }
}

TEST_F(Traced, ADynamicReductionIsSplitAsFarAsEachLengthIsWorth) {
  const auto sums =
      runtime.jit("sums", [](const Tensor& x) { return std::tuple(sum(x), sum(x, 0)); });
  for (const int rows : {0, 5, 300, 9001}) {
    const Array x = some({rows, 3});
    const auto [all, columns] = sums(dynamic(cuda::to_device(x), 0));
    expect("all", exact(reference::reduce("sum", reference::from_array(x), {0, 1}, false)), all);
    expect("columns", exact(reference::reduce("sum", reference::from_array(x), {0}, false)),
           columns);
  }
}

TEST_F(Traced, ALoopOfFixedLengthCanBeCapturedButNotABranch) {
  const OwnedStream stream;
  const cuda::StreamScope scope(stream);
  const Array x = cuda::to_device(Array::scalar(1));
  const auto twice = [](const Tensor& /*i*/, const Tensor& v) { return v * 2; };
  Array y;
  const CapturedGraph graph(stream, [&] {
    y = runtime.jit("loop", [&](const Tensor& v) { return fori_loop(0, 5, twice, v); })(x);
    EXPECT_THAT(
        [&] { runtime.jit("open", [&](const Tensor& v) { return fori_loop(0, v, twice, v); })(x); },
        fails_with(ErrorCode::invalid_argument, "open", "captured"));
  });
  graph.launch(stream);
  EXPECT_EQ(y.item<int>(), 32);
}

TEST_F(Traced, ResultsGoIntoTheCallersDeviceMemoryAfterAWarmUp) {
  const auto back =
      runtime.jit("back", [](const Tensor& v) { return slice(v, {{.step = -1}}) + 1; });
  back.warm_up(Placeholder(DType::f32, {1}).dynamic(0).on_gpu(0)).wait();
  const Array x = cuda::to_device(counting({3}));
  back.call_into(Writable(x), dynamic(x, 0));
  EXPECT_THAT(floats(x), ElementsAre(3, 2, 1));

  const auto block = std::make_shared<Array>(cuda::empty(DType::f32, {3}));
  const auto allocator = [&](std::size_t bytes, std::optional<int> device) {
    EXPECT_EQ(std::pair(bytes, device), std::pair(std::size_t{12}, std::optional(0)));
    return std::shared_ptr<void>(block, cuda::data<float>(*block));
  };
  EXPECT_THAT(floats(back.call_with(allocator, dynamic(x, 0))), ElementsAre(2, 3, 4));
  EXPECT_THAT(floats(*block), ElementsAre(2, 3, 4));
  std::vector<float> on_host(3);
  EXPECT_THAT([&] { back.call_into(Writable(on_host, {3}), dynamic(x, 0)); },
              fails_with(ErrorCode::invalid_argument, "f32[3] on GPU 0"));
  EXPECT_EQ(runtime.stats().compiles, 1U);
}

TEST_F(Traced, ArraysSayWhereTheyAre) {
  const Array x = cuda::to_device(counting({2, 2}));
  EXPECT_EQ(cuda::data<float>(cuda::to_device(x)), cuda::data<float>(x));
  EXPECT_NE(cuda::data<float>(x.copy()), cuda::data<float>(x));
  EXPECT_THAT(floats(x.copy()), ElementsAre(0, 1, 2, 3));
  EXPECT_FALSE(x.to_host().device());
  EXPECT_THAT(floats(cuda::empty(DType::f32, {0, 3})), testing::IsEmpty());

  const std::vector<float> host(4);
  EXPECT_THAT([&] { x.values<float>(); },
              fails_with(ErrorCode::invalid_argument, "GPU 0", "to_vector"));
  EXPECT_THAT([&] { cuda::view(host.data(), {4}); },
              fails_with(ErrorCode::invalid_argument, "to_device"));
  EXPECT_THAT([&] { cuda::data<int>(x); }, fails_with(ErrorCode::wrong_dtype, "f32[2, 2]"));
  EXPECT_THAT([&] { cuda::to_device(x, 99); }, fails_with(ErrorCode::no_gpu, "no GPU 99"));
  EXPECT_THAT([&] { cuda::empty(DType::f64, {1LL << 44}); },
              fails_with(ErrorCode::gpu_out_of_memory, "128 TiB"));
}

}  // namespace
}  // namespace jitkeep::test
