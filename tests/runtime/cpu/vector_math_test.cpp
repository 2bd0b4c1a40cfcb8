#include "runtime/cpu/vector_math.h"

#include <gtest/gtest.h>
#include <immintrin.h>

#include <array>
#include <cmath>

#include "support/system/cpu.h"

namespace jitkeep {
namespace {

// As a kernel calls them: with the vector in a register of its target.
void call_with_xmm(void* function, void* lanes) {
  auto* const vector = static_cast<__m128*>(lanes);
  *vector = reinterpret_cast<__m128 (*)(__m128)>(function)(*vector);
}

[[gnu::target("avx2")]] void call_with_ymm(void* function, void* lanes) {
  auto* const vector = static_cast<__m256*>(lanes);
  *vector = reinterpret_cast<__m256 (*)(__m256)>(function)(*vector);
}

[[gnu::target("avx512f")]] void call_with_zmm(void* function, void* lanes) {
  auto* const vector = static_cast<__m512*>(lanes);
  *vector = reinterpret_cast<__m512 (*)(__m512)>(function)(*vector);
}

template <class T>
void expect_scalar_results(std::string_view name, T (*scalar)(T)) {
  for (const CpuTarget& target : runnable_cpu_targets()) {
    alignas(64) std::array<T, 64 / sizeof(T)> lanes{};
    for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] = static_cast<T>(i + 1) / 8;
    const auto given = lanes;
    const auto call =
        std::array{call_with_xmm, call_with_ymm, call_with_zmm}.at(target.vector_bytes / 32);
    call(lane_by_lane(vector_math_symbol(target, name, sizeof(T), 1)), lanes.data());
    for (std::size_t i = 0; i < target.vector_bytes / sizeof(T); ++i)
      EXPECT_EQ(lanes[i], scalar(given[i])) << name << " on " << target.name << ", lane " << i;
  }
}

TEST(LaneByLane, GivesTheScalarResultOfWhatAnOldGlibcLacks) {
  expect_scalar_results<float>("erf", erff);
  expect_scalar_results<double>("erf", ::erf);
  expect_scalar_results<float>("log1p", log1pf);
  expect_scalar_results<double>("log1p", ::log1p);
  expect_scalar_results<float>("tanh", tanhf);
  expect_scalar_results<double>("tanh", ::tanh);
  EXPECT_EQ(lane_by_lane("erf"), nullptr);
}

}  // namespace
}  // namespace jitkeep
