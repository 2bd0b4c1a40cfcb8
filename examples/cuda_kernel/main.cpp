// A kernel from source, and a traced function on its result. Without a GPU, it only compiles.
#include <exception>
#include <iostream>

#include <jitkeep/jitkeep.h>

namespace jk = jitkeep;

constexpr const char* kSource = R"(
#include "step.h"

template <class T>
__global__ void ramp(T* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = kStep * i;
}
)";

int main() try {
  const jk::cuda::Program program({.name = "ramp.cu",
                                   .code = kSource,
                                   .headers = {{"step.h", "constexpr float kStep = 0.5f;"}},
                                   .name_expressions = {"ramp<float>"}});
  if (jk::cuda::device_count() == 0) {
    const jk::cuda::Binary binary = program.compile("sm_90");
    std::cout << "There is no GPU. For sm_90: " << binary.lowered_names.at("ramp<float>") << ", "
              << binary.code.size() << " bytes, " << name_of(binary.provenance.origin) << '\n';
    return 0;
  }

  constexpr int kLength = 1000;
  const jk::Array x = jk::cuda::empty(jk::DType::f32, {kLength});
  program.kernel("ramp<float>").launch({.grid = (kLength + 255) / 256, .block = 256}, x, kLength);

  const auto average =
      jk::jit("average", [](const jk::Tensor& values) { return jk::mean(values); });
  std::cout << "The mean is " << average(x).item<float>() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
