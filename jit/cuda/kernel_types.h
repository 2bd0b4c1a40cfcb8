// The types of a kernel's parameters, which a cubin does not tell.
//
// A mangled symbol has them. An `extern "C"` one does not, but its declaration mostly does. Where
// neither is plain, the worker has NVRTC lower a probe: a function with the same parameters. An
// image keeps that among its lowered names.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "jit/cuda/cuda_image.h"
#include "jit/cuda/declarations.h"

namespace jitkeep {

/// The symbol as it is, unless it is mangled.
std::string demangled(const std::string& symbol);

inline bool is_mangled(std::string_view symbol) { return symbol.starts_with("_Z"); }

/// The expression that a kernel's probe is kept under.
std::string probe_expression(const CudaImage::Kernel& kernel);
bool is_probe_expression(std::string_view expression);

/// One for each of its `parameter_sizes`. `declarations` is called only if it is needed.
KernelParameters parameters_of(const CudaImage::Kernel& kernel, const CudaImage& image,
                               const std::function<const Declarations&()>& declarations);

}  // namespace jitkeep
