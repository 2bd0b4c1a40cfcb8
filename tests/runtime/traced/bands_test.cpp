// Kernels that are large enough to run in bands, and so on several threads.
#include <cfenv>
#include <future>
#include <random>
#include <thread>
#include <valarray>

#include "helpers/arrays.h"
#include "helpers/process.h"
#include "helpers/sanitized.h"

namespace jitkeep::test {
namespace {

Array noise(const Shape& shape, unsigned seed = 1) {
  std::vector<float> values = floats(counting(shape));
  std::minstd_rand random(seed);
  for (float& value : values) value = static_cast<float>(random() % 17) / 8 - 1;
  return Array::copy_of(values, shape);
}

std::vector<float> transposed(const Array& matrix) {
  const std::int64_t columns = matrix.shape()[1];
  return floats(
      Array::view(matrix.values<float>().data(), {columns, matrix.shape()[0]}, {1, columns}));
}

/// Each step mixes a row, or keeps to it, or crosses rows. All are exact on eighths, in any order.
Tensor random_steps(const Tensor& x, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<Tensor> values{x};
  for (int step = 0; step < 7; ++step) {
    const Tensor a = values.back();
    const Tensor b = values[random() % values.size()];
    const auto again = [&](const Tensor&, const Tensor& c) { return max(c, 1, true) - c + b; };
    switch (random() % 9) {
      case 0: values.push_back(b - max(a, 1, true)); break;
      case 1: values.push_back(minimum(sum(a, 1, true), b)); break;
      case 2: values.push_back(b + min(a, 0, true)); break;
      case 3: values.push_back(b + slice(a, {{.step = -1}})); break;
      case 4: values.push_back(b - slice(a, {{}, {.step = -1}})); break;
      case 5:
        values.push_back(concatenate({slice(a, {{}, {3}}), slice(b, {{}, {0, 3}})}, 1));
        break;
      case 6: values.push_back(b + take(a, argmax(b, 1), 0)); break;
      case 7: values.push_back(fori_loop(0, 2, again, a)); break;
      default:
        values.push_back(cond(max(a) > 1, [&] { return b - min(a, 1, true); }, [&] { return -b; }));
    }
  }
  return values.back();
}

using Row = std::valarray<float>;
using Matrix = std::vector<Row>;

/// One of those steps in plain C++.
Matrix plain_step(std::size_t kind, const Matrix& a, const Matrix& b) {
  const auto width = static_cast<int>(a[0].size());
  Row lowest = a[0];
  float highest = a[0].max();
  for (const Row& row : a) {
    lowest[row < lowest] = row[row < lowest];
    highest = std::max(highest, row.max());
  }
  Matrix result = b;
  for (std::size_t i = 0; i < a.size(); ++i) {
    Row row = a[i];
    const auto again = [&](const Row& c) { return Row(c.max() - c + b[i]); };
    switch (kind) {
      case 0: result[i] -= row.max(); break;
      case 1: result[i][b[i] > row.sum()] = row.sum(); break;
      case 2: result[i] += lowest; break;
      case 3: result[i] += a[a.size() - 1 - i]; break;
      case 4:
        std::ranges::reverse(row);
        result[i] -= row;
        break;
      case 5: result[i] = row.shift(3) + b[i].shift(3 - width); break;
      case 6: result[i] += a[std::ranges::max_element(b[i]) - std::begin(b[i])]; break;
      case 7: result[i] = again(again(row)); break;
      default: result[i] = highest > 1 ? Row(b[i] - row.min()) : Row(-b[i]);
    }
  }
  return result;
}

std::vector<float> plain_steps(const Array& x, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<Matrix> values(1);
  for (std::int64_t row = 0; row < x.shape()[0]; ++row)
    values[0].emplace_back(&x.values<float>()[row * x.shape()[1]], x.shape()[1]);
  for (int step = 0; step < 7; ++step) {
    const Matrix& b = values[random() % values.size()];
    values.push_back(plain_step(random() % 9, values.back(), b));
  }
  std::vector<float> flat;
  for (const Row& row : values.back()) flat.insert(flat.end(), std::begin(row), std::end(row));
  return flat;
}

TEST(Bands, AgreeWithPlainLoopsWhicheverAxesAreDynamic) {
  const Runtime runtime(without_disk({.threads = 3}));
  const auto steps = runtime.jit("steps", random_steps);
  for (unsigned seed = 1; seed <= 12; ++seed) {
    SCOPED_TRACE(seed);
    const Array x = noise({2000 + 37 * seed, 5 + 9 * seed}, seed);
    const std::vector<float> wanted = plain_steps(x, seed);
    EXPECT_TRUE(floats(steps(dynamic(x, {0, 1}), seed)) == wanted);
    EXPECT_TRUE(floats(steps(x, seed)) == wanted);
    EXPECT_TRUE(floats(steps(dynamic(x, 0), seed)) == wanted);
    EXPECT_TRUE(floats(steps(dynamic(x, 1), seed)) == wanted);
  }
}

TEST(Bands, ServeEveryDynamicLength) {
  const auto centred = Runtime(without_disk({.threads = 2})).jit("centred", [](const Tensor& x) {
    return x - max(x, 1, true);
  });
  for (std::int64_t rows = 0; rows < 70; ++rows) {
    const std::vector<float> result = floats(centred(dynamic(counting({rows, 8000}), 0)));
    for (std::size_t i = 0; i < result.size(); i += 1999)
      ASSERT_EQ(result[i], static_cast<float>(i % 8000) - 7999) << rows;
  }
}

TEST(RegisterTiles, MultiplyRaggedMatricesExactly) {
  const Runtime runtime(without_disk());
  const auto product = runtime.jit("product", [](const Tensor& a, const Tensor& b, DType dtype) {
    return matmul(a.astype(dtype), b.astype(dtype)).astype(DType::f32);
  });
  for (const auto [rows, depth, columns] :
       {std::array{131, 67, 203}, {5, 9, 33}, {70, 300, 49}, {1, 40, 100}, {6, 5000, 70}}) {
    const Array a = noise({rows, depth});
    const Array b = noise({depth, columns}, 2);
    const std::vector<float> by_column = transposed(b);
    std::vector<float> wanted;
    for (std::ptrdiff_t i = 0; i < std::ptrdiff_t{rows} * columns; ++i) {
      const auto row = a.values<float>().subspan(i / columns * depth, depth);
      wanted.push_back(std::inner_product(row.begin(), row.end(),
                                          by_column.begin() + i % columns * depth, 0.0F));
    }
    for (const DType dtype : {DType::f32, DType::f64})
      EXPECT_TRUE(floats(product(a, b, dtype)) == wanted) << rows << " x " << columns;
  }
}

auto shares_on(const Config& config) {
  return Runtime(without_disk(config)).jit("shares", [](const Tensor& x) {
    return softmax(x / 3);
  });
}

class KernelThreads : public testing::Test {
 protected:
  const Array x = noise({1000, 500});
  const std::vector<float> wanted = floats(shares_on({.threads = 1})(x));
};

TEST_F(KernelThreads, ChangeNoBitOfLongF64Sums) {
  const auto sums_on = [&](unsigned threads) {
    const auto sums = [](const Tensor& a) {
      const Tensor thirds = a.astype(DType::f64) / 3;
      return concatenate({sum(thirds, 0), sum(thirds, 1), matmul(take(thirds, 0, 1), thirds)});
    };
    return Runtime(without_disk({.threads = threads})).jit("sums", sums)(x).to_vector<double>();
  };
  EXPECT_TRUE(sums_on(1) == sums_on(3));
}

TEST_F(KernelThreads, ChangeNoBitHoweverManyCallAtOnce) {
  const auto shares = shares_on({.threads = 5});
  std::vector<std::future<void>> callers(3);
  for (std::future<void>& caller : callers) {
    caller = std::async(std::launch::async, [&] {
      for (int call = 0; call < 10; ++call) EXPECT_TRUE(floats(shares(x)) == wanted);
    });
  }
}

TEST_F(KernelThreads, ComeFromTheCallersPoolWhichMayCallKernelsItself) {
  std::vector<std::size_t> counts;
  std::function<void()> meanwhile;
  const ParallelFor pool = [&](std::size_t count, const auto& task) {
    counts.push_back(count);
    std::vector<std::jthread> threads(count);
    for (std::size_t i = 0; i < count; ++i) threads[i] = std::jthread(task, i);
    meanwhile();
  };
  const Runtime runtime(without_disk({.threads = 3, .parallel_for = pool}));
  const auto shares = runtime.jit("shares", [](const Tensor& x) { return softmax(x / 3); });
  meanwhile = [&] {
    EXPECT_EQ(runtime.jit("total", total)(counting({4})).item<float>(), 6);
    runtime.clear();
  };
  EXPECT_TRUE(floats(shares(x)) == wanted);
  EXPECT_TRUE(floats(shares(x)) == wanted);
  EXPECT_THAT(counts, ElementsAre(3, 3));
}

TEST_F(KernelThreads, ShareALargeLoopWhicheverAxisIsDynamic) {
  int shared = 0;
  const ParallelFor pool = [&](std::size_t count, const auto& task) {
    ++shared;
    for (std::size_t i = 0; i < count; ++i) task(i);
  };
  const auto shares = shares_on({.threads = 2, .parallel_for = pool});
  for (const Axes& axes : {Axes(0), Axes(1), Axes{0, 1}}) {
    shared = 0;
    shares(dynamic(noise({64, 4}), axes));
    EXPECT_EQ(shared, 0);
    EXPECT_TRUE(floats(shares(dynamic(x, axes))) == wanted);
    EXPECT_GT(shared, 0);
  }
}

TEST_F(KernelThreads, AreNotNeededIfThePoolThrows) {
  const ParallelFor broken = [](std::size_t, const auto&) { throw std::runtime_error("full"); };
  EXPECT_TRUE(floats(shares_on({.threads = 2, .parallel_for = broken})(x)) == wanted);
}

TEST_F(KernelThreads, RoundAsTheCallerDoes) {
  const auto alone = shares_on({.threads = 1});
  const auto shared = shares_on({.threads = 4});
  alone(x);
  shared(x);
  std::fesetround(FE_UPWARD);
  const std::vector<float> upward = floats(alone(x));
  for (int call = 0; call < 10; ++call) EXPECT_TRUE(floats(shared(x)) == upward);
  std::fesetround(FE_TONEAREST);
  EXPECT_FALSE(upward == wanted);
}

TEST_F(KernelThreads, StartAgainInAForkedChild) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer may hang or stop a child that starts threads";
  const auto shares = shares_on({.threads = 3});
  shares(x);
  const int status = status_of_fork([&] { return floats(shares(x)) == wanted; });
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace jitkeep::test
