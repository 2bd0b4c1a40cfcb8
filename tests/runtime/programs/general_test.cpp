// A kernel that was generalised over lengths gives the bits of each shape's own.
#include "back_end.h"

namespace jitkeep::test {
namespace {

using X = const Tensor&;

class GeneralKernels {
 public:
  explicit GeneralKernels(const std::filesystem::path& cache)
      : with_({.directory = cache, .log_level = LogLevel::error, .auto_dynamic = true}),
        without_({.directory = cache,
                  .salt = "own",
                  .log_level = LogLevel::error,
                  .auto_dynamic = false}) {}

  void expect_same_bits(const auto& body, const auto&... arguments) const {
    const std::vector<Array> got = with_.jit("program", body)(arguments...);
    const std::vector<Array> wanted = without_.jit("program", body)(arguments...);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      EXPECT_EQ(got[i].shape(), wanted[i].shape()) << "result " << i;
      EXPECT_TRUE(bits_of(got[i]) == bits_of(wanted[i])) << "result " << i;
    }
  }

  std::uint64_t compiles() const { return with_.stats().compiles; }

 private:
  Runtime with_;
  Runtime without_;
};

// Around the widths of vectors and warps, the lengths of blocks, and where a GPU changes its way.
TEST_P(Programs, GeneralSumsAddInTheOrderOfEachShapesOwn) {
  const auto sums = [](X x) {
    const Tensor tiny = slice(x, {{}, {0, 4}}) * 1e-30F;
    return Tensors{sum(x),
                   mean(x, 0),
                   sum(transpose(x) * 3, 1),
                   sum(x + sum(x, 0)),
                   sum(slice(x, {{}, {0, 3}})),
                   matmul(transpose(x), x),
                   matmul(x, sum(x, 0)),
                   matmul(transpose(tiny), -abs(tiny))};
  };
  const GeneralKernels kernels(cache());
  for (const int rows : {7, 9, 3, 16, 17, 257, 1100, 2100}) {
    SCOPED_TRACE(rows);
    kernels.expect_same_bits(sums, placed(some<float>({rows, 5})));
  }
  EXPECT_EQ(kernels.compiles(), 2U);
}

TEST_P(Programs, GeneralKernelsTakeConstantsThatDependOnALength) {
  const auto scaled = [](X x) {
    const std::int64_t n = x.shape()[0];
    const auto root = static_cast<float>(std::sqrt(n));
    const Tensor repeated = broadcast_to(-1.0 / static_cast<double>(n), {n, 2});
    const auto add = [](X total, X row) { return std::tuple(total + row, total); };
    return Tensors{x / root,
                   matmul(transpose(repeated), x),
                   remainder(iota(n) * 3, n) - n,
                   take(x, -1, 0),
                   slice(x, {{n / 2}}),
                   std::get<1>(scan(add, take(x, 0, 0), x))};
  };
  const GeneralKernels kernels(cache());
  for (const int rows : {9, 14, 5, 40}) {
    SCOPED_TRACE(rows);
    kernels.expect_same_bits(scaled, placed(some<float>({rows, 6})));
  }
  EXPECT_EQ(kernels.compiles(), 2U);
}

}  // namespace
}  // namespace jitkeep::test
