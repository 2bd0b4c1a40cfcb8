// One kernel for every length.
#include "back_end.h"
#include "reference/random_program.h"

namespace jitkeep::test {
namespace {

using X = const Tensor&;

/// The same function on the CPU with static shapes is the reference.
void expect_as_static(const auto& body, const Array& x, const std::vector<Array>& got) {
  static const Runtime reference(without_disk({.log_level = LogLevel::error}));
  const std::vector<Array> wanted = reference.jit("static", body)(x);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    EXPECT_EQ(got[i].shape(), wanted[i].shape())
        << "result " << i << " of " << to_string(x.shape());
    EXPECT_THAT(doubles(got[i]), is_near(doubles(wanted[i]), 1e-10))
        << "result " << i << " of " << to_string(x.shape());
  }
}

TEST_P(Programs, OneKernelServesEveryLengthExactly) {
  const auto body = [](X x) {
    const Length n = x.length(0);
    const auto running = [](X total, X row) { return std::tuple(total + row, total); };
    return Tensors{tanh(x) * n,
                   sum(x, 0),
                   mean(x, 1),
                   mean(x),
                   softmax(x, 0),
                   matmul(transpose(x), x),
                   matmul(x, transpose(x)),
                   reshape(transpose(x), {-1}),
                   reshape(x, {n * 3, 2}),
                   concatenate({x, x * 2}),
                   slice(x, {{1}}) - slice(x, {{.stop = -1}}),
                   random_normal(1, {n + 1}, DType::f64),
                   std::get<1>(scan(running, sum(x, 0), x))};
  };
  const auto function = runtime.jit("any", body);
  for (const int length : {0, 1, 3, 16, 17, 70}) {
    const Array x = some({length, 6});
    expect_as_static(body, x, function(dynamic(placed(x), 0)));
  }
  EXPECT_EQ(runtime.stats().compiles, 1U);
  EXPECT_EQ(runtime.stats().traces, 1U);
}

TEST_P(Programs, AnEmptyAxisMayBeIndexedWhereNoElementIsRead) {
  const auto function = runtime.jit("index", [](X x) {
    const auto add = [&](X i, X total) {
      return total + take(x, i) + sum(dynamic_slice(x, {i}, {1}));
    };
    return std::pair(take(x, iota(x.length(0)), 0), fori_loop(0, x.length(0), add, 0.0F));
  });
  for (const int length : {0, 3}) {
    const auto [same, twice] = function(dynamic(placed(counting({length})), 0));
    EXPECT_EQ(floats(same), floats(counting({length})));
    EXPECT_EQ(twice.item<float>(), length * (length - 1));
  }
  const auto beyond = runtime.jit("beyond", [](X x) {
    return fori_loop(0, x.length(0) + 1, [&](X i, X /*last*/) { return take(x, i); }, 0.0F);
  });
  EXPECT_THAT([&] { beyond(dynamic(placed(counting({0})), 0)); },
              fails_with(ErrorCode::shape_mismatch, "the tensor is empty", "n0 is 0"));
}

/// Python's `list(range(length))[start:stop:step]`.
std::vector<float> sliced(std::int64_t length, const Slice& s) {
  const auto index = [&](std::int64_t given) { return given < 0 ? given + length : given; };
  const bool up = s.step > 0;
  std::int64_t i = up ? std::max<std::int64_t>(index(s.start.value_or(0)), 0)
                      : std::min(index(s.start.value_or(-1)), length - 1);
  std::vector<float> taken;
  for (; i >= 0 && i < length && (!s.stop || (up ? i < index(*s.stop) : i > index(*s.stop)));
       i += s.step) {
    taken.push_back(static_cast<float>(i));
  }
  return taken;
}

TEST_P(Programs, EverySliceOfADynamicAxisIsPythons) {
  std::vector<Slice> slices;
  const std::vector<std::optional<std::int64_t>> bounds{std::nullopt, 0, 3, -1, -4};
  for (const auto start : bounds) {
    for (const auto stop : bounds) {
      for (const int step : {1, -2})
        slices.push_back({start, stop, slices.size() % 3 == 0 ? -step : step});
    }
  }
  const auto all = runtime.jit("slices", [&](X x) {
    Tensors parts;
    for (const Slice& s : slices) parts.push_back(slice(x, {s}));
    return parts;
  });
  for (const int length : {0, 1, 2, 3, 4, 5, 8, 41}) {
    const std::vector<Array> got = all(dynamic(placed(counting({length})), 0));
    for (std::size_t i = 0; i < slices.size(); ++i) {
      EXPECT_EQ(floats(got[i]), sliced(length, slices[i])) << "slice " << i << " of " << length;
    }
  }
}

TEST_P(Programs, RandomProgramsAgreeWithTheReferenceOverDynamicAxesInsideALoop) {
  const auto marked = [](const Array& array) {
    Axes axes;
    for (std::size_t axis = 0; axis < array.rank(); ++axis) {
      if (array.shape()[axis] != 1) axes.push_back(static_cast<std::int64_t>(axis));
    }
    return dynamic(placed(array), axes);
  };
  std::vector<std::pair<unsigned, std::tuple<Array, Array>>> results;
  const unsigned first = 1000U * GTEST_FLAG_GET(random_seed) + 700;
  for (unsigned seed = first; seed < first + 50; ++seed) {
    const RandomProgram program(seed);
    const auto last_of_two = [&](X a, X b, X c) {
      const auto round = [&](X carry, X /*i*/) { return std::tuple(carry, program(a, b, c)); };
      const auto [x, y] = std::get<1>(scan(round, 0, iota(2)));
      return std::tuple(take(x, 1, 0), take(y, 1, 0));
    };
    const auto& [a, b, c] = program.arguments();
    try {
      results.emplace_back(seed,
                           runtime.jit("random", last_of_two)(marked(a), marked(b), marked(c)));
    } catch (const Error& error) {
      // A slice may leave a dynamic length of 1, and stacking takes one more axis.
      EXPECT_THAT(error.what(),
                  testing::AnyOf(HasSubstr("never stretched"), HasSubstr("at most 8")))
          << seed;
    }
  }
  EXPECT_GE(results.size(), 40U);
  for (const auto& [seed, got] : results) {
    const RandomProgram program(seed);
    EXPECT_EQ(reference::compare(std::get<0>(got).to_host(), program.expected(0)).mismatch +
                  reference::compare(std::get<1>(got).to_host(), program.expected(1)).mismatch,
              "")
        << "seed " << seed << ":\n"
        << program.listing();
  }
}

}  // namespace
}  // namespace jitkeep::test
