#pragma once

#include <string>
#include <vector>

#include <jitkeep/detail/kernel_argument.h>

#include "jit/cuda/tokens.h"

namespace jitkeep {

using detail::KernelType;

/// Of a kernel. Nothing is known of a default-made one.
struct KernelParameter {
  /// From a declaration such as `const float* x`, or a demangled type.
  static KernelParameter parse(Tokens tokens);

  KernelType type;
  /// Whether its type is built in. Any other name may be a struct's, an enum's or an alias.
  bool is_built_in = false;
  std::string text;  ///< For messages.
};

using KernelParameters = std::vector<KernelParameter>;

/// Zero if it is unknown.
std::size_t size_of_scalar(KernelType::Scalar scalar);

}  // namespace jitkeep
