#pragma once

#include <optional>
#include <span>
#include <string>

#include "jit/nvrtc/schedule.h"

namespace jitkeep::nvrtc {

/// An input that is baked into the kernel.
struct BakedInput {
  ByteView data;
  std::int64_t offset = 0;  ///< Of element (0, 0, ...), in elements.
};

struct KernelText {
  std::string name;  ///< From its content, so that equal stages share a kernel.
  std::string code;
};

/// Writes one nest as a CUDA C++ kernel over prelude.cuh. It takes a pointer for each input that is
/// not baked, then one for the output, or for the partial totals of a split reduction.
KernelText write_kernel(const Nest& nest, const Schedule& schedule,
                        std::span<const std::optional<BakedInput>> baked);

}  // namespace jitkeep::nvrtc
