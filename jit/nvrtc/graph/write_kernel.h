#pragma once

#include <optional>
#include <span>
#include <string>

#include "jit/plan/gpu_schedule.h"

namespace jitkeep::nvrtc {

/// The elements of an input that is baked into the kernel.
using BakedInput = ByteView;

struct KernelText {
  std::string name;  ///< From its content, so that equal stages share a kernel.
  std::string code;
};

/// Writes one nest as a CUDA C++ kernel over prelude.cuh. It takes a pointer for each input, or
/// for one that is baked or counts the offset of its element (0, 0, ...). Then comes a pointer for
/// the output, or for the partial totals of a split reduction, and last the nest's symbols.
KernelText write_kernel(const Nest& nest, const Schedule& schedule,
                        std::span<const std::optional<BakedInput>> baked);

}  // namespace jitkeep::nvrtc
