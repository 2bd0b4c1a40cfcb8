#pragma once

#include <vector>

#include <jitkeep/jitkeep.h>

namespace jitkeep::test {

/// All take the same shape, so that one in another's place would run, and give a wrong result.
inline auto numbered_kernel(int number) {
  return [number](const Tensor& x) { return x * number + sum(x).astype(DType::i32); };
}

inline bool gives_right_result(const auto& kernel, int number) {
  return kernel(Array::copy_of({1, 2}, {2})).template to_vector<int>() ==
         std::vector{number + 3, 2 * number + 3};
}

inline bool runs_right(const Runtime& runtime, int number) {
  return gives_right_result(runtime.jit("numbered", numbered_kernel(number)), number);
}

}  // namespace jitkeep::test
