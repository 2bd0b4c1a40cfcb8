#pragma once

#include <string>
#include <vector>

#include "jit/cuda/cuda_image.h"
#include "jit/plan/plan.h"

namespace jitkeep::nvrtc {

struct ProgramText {
  std::string code;
  std::vector<std::string> kernels;  ///< The names that the launches count into.
  std::vector<CudaImage::Instruction> program;
  ScratchLayout scratch;
};

/// Lowers a plan to CUDA C++, with one launch for each stage, or more for a long reduction.
ProgramText write_program(const Plan& plan);

}  // namespace jitkeep::nvrtc
