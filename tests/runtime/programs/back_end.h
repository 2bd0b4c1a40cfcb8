// The tests of this folder run on whichever back ends their program instantiates them for. They use
// only jitkeep's public API.
#pragma once

#include <filesystem>
#include <ostream>
#include <random>

#include "helpers/arrays.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::test {

struct BackEnd {
  const char* name;
  bool (*start)(const std::filesystem::path& cache);  ///< False if there is no such device.
  void (*stop)();
  Array (*place)(const Array& array);

  friend std::ostream& operator<<(std::ostream& out, const BackEnd& back_end) {
    return out << back_end.name;
  }
};

class Programs : public testing::TestWithParam<BackEnd> {
 protected:
  void SetUp() override {
    if (!GetParam().start(cache_.path()))
      GTEST_SKIP() << "there is no GPU here, so nothing ran on one";
  }
  void TearDown() override {
    if (!IsSkipped()) GetParam().stop();
  }

  const std::filesystem::path& cache() const { return cache_.path(); }
  static Array placed(const Array& array) { return GetParam().place(array); }

  /// The first array takes the call to the back end.
  auto run(auto body, const Array& first, const auto&... more) const {
    return runtime.jit("program", body)(placed(first), more...);
  }

  /// Between -1 and 1.
  template <class T = double>
  Array some(const Shape& shape) {
    std::vector<T> values(counting<int>(shape).size());
    for (T& value : values)
      value = static_cast<T>(static_cast<int>(random_() % 200'001) - 100'000) / 100'001;
    return Array::copy_of(values, shape);
  }

 private:
  TemporaryDirectory cache_;
  std::minstd_rand random_{1};  // NOLINT(bugprone-random-generator-seed): tests are seeded.

 protected:
  Runtime runtime{{.directory = cache_.path()}};
};

using Tensors = std::vector<Tensor>;

inline std::vector<double> doubles(const Array& array) { return array.to_vector<double>(); }
inline std::vector<std::int64_t> longs(const Array& array) {
  return array.to_vector<std::int64_t>();
}

inline auto is_near(const std::vector<double>& wanted, double tolerance = 1e-12) {
  return testing::Pointwise(testing::NanSensitiveDoubleNear(tolerance), wanted);
}

}  // namespace jitkeep::test
