#include "runtime/cpu/vector_math.h"

#include <cmath>
#include <span>

#include "support/system/cpu.h"

namespace jitkeep {
namespace {

template <class T, T (*kScalar)(T)>
struct VectorForms {
  using Xmm [[gnu::vector_size(16)]] = T;
  using Ymm [[gnu::vector_size(32)]] = T;
  using Zmm [[gnu::vector_size(64)]] = T;

  static void apply(void* lanes, std::size_t bytes) {
    for (T& lane : std::span(static_cast<T*>(lanes), bytes / sizeof(T))) lane = kScalar(lane);
  }

  // The target decides in which register the vector is passed.
  static Xmm sse(Xmm x) { return apply(&x, sizeof x), x; }
  [[gnu::target("avx2")]] static Ymm avx2(Ymm x) { return apply(&x, sizeof x), x; }
  [[gnu::target("avx512f")]] static Zmm avx512(Zmm x) { return apply(&x, sizeof x), x; }

  static void* find(std::string_view symbol, std::string_view function) {
    for (const CpuTarget& target : cpu_targets()) {
      if (symbol != vector_math_symbol(target, function, sizeof(T), 1)) continue;
      if (target.vector_bytes == sizeof(Xmm)) return reinterpret_cast<void*>(sse);
      if (target.vector_bytes == sizeof(Ymm)) return reinterpret_cast<void*>(avx2);
      return reinterpret_cast<void*>(avx512);
    }
    return nullptr;
  }
};

}  // namespace

void* lane_by_lane(std::string_view symbol) {
  for (void* const found : {VectorForms<float, erff>::find(symbol, "erf"),
                            VectorForms<double, ::erf>::find(symbol, "erf"),
                            VectorForms<float, log1pf>::find(symbol, "log1p"),
                            VectorForms<double, ::log1p>::find(symbol, "log1p"),
                            VectorForms<float, tanhf>::find(symbol, "tanh"),
                            VectorForms<double, ::tanh>::find(symbol, "tanh")}) {
    if (found != nullptr) return found;
  }
  return nullptr;
}

}  // namespace jitkeep
