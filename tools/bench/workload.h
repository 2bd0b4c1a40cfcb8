// What the benchmarks run, and how they report.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string_view>
#include <vector>

#include <jitkeep/jitkeep.h>

#include "jit/cuda/toolkit.h"
#include "support/files/temporary_directory.h"
#include "support/text/units.h"

namespace jitkeep::bench {

inline Tensor layer(const Tensor& x, const Tensor& w, const Tensor& b) {
  const Tensor h = tanh(matmul(x, w) + b);
  return sum(h * sigmoid(h), /*axis=*/1);
}

class LayerInputs {
 public:
  static constexpr std::int64_t kWidth = 16;

  explicit LayerInputs(std::int64_t most_rows) : values_((most_rows + kWidth) * kWidth, 0.01F) {}

  Array x(std::int64_t rows) const { return Array::view(values_.data(), {rows, kWidth}); }
  Array w() const { return x(kWidth); }
  Array b() const { return Array::view(values_.data(), {kWidth}); }

 private:
  std::vector<float> values_;
};

/// About the smallest useful kernel, and so the quickest compile for a disk hit to beat.
inline std::string saxpy_source(std::int64_t number) {
  return fmt::format(R"(extern "C" __global__ void saxpy(const float* x, float* y, int n) {{
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += {}.5f * x[i];
}}
)",
                     number);
}

/// Says so if there is none.
inline std::optional<CudaToolkit> cuda_toolkit() {
  const char* const named = secure_getenv("JITKEEP_CUDA_DIR");
  std::optional<CudaToolkit> toolkit = find_cuda_toolkit(named != nullptr ? named : "");
  if (!toolkit) fmt::print("Skipped the NVRTC figures: there is no CUDA toolkit.\n");
  return toolkit;
}

/// The settings that a figure depends on, whatever the environment says. Each shape gets a kernel.
inline Config config_for(const TemporaryDirectory& cache) {
  return {.memory_limit = kUnlimited,
          .max_entries = kUnlimited,
          .directory = cache.path(),
          .disk_limit = std::uint64_t{1} << 31U,
          .log_level = LogLevel::error,  // The storms are on purpose.
          .memory_soft_limit = kUnlimited,
          .policy = "adaptive",
          .on_compile = OnCompile::allow,
          .record = "",
          .auto_dynamic = false};
}

inline void print_figure(std::string_view what, std::string_view measured) {
  fmt::print("{:<52}{:>12}\n", what, measured);
}

inline void print_helpers(const Stats& stats) {
  print_figure("beside it: compile workers", format_size({stats.worker_bytes}));
  print_figure("beside it: the store", format_size({stats.store_bytes}));
}

template <class Value, class Rank = std::identity>
Value median(std::vector<Value> values, Rank rank = {}) {
  std::ranges::sort(values, {}, rank);
  return values[values.size() / 2];
}

struct Results {
  void check(std::string_view what, std::string_view measured, std::string_view goal, bool met) {
    fmt::print("{:<52}{:>12}   {} ({})\n", what, measured, met ? "met" : "MISSED", goal);
    all_met = all_met && met;
  }

  void at_most(std::string_view what, double measured, double most) {
    check(what, fmt::format("{:.2f}", measured), fmt::format("at most {}", most), measured <= most);
  }

  bool all_met = true;
};

/// Each benchmark defines it, and exits 1 if a target is missed.
void run(Results& results, std::span<char*> arguments);

}  // namespace jitkeep::bench
