#include "jit/kernel_image.h"

#include <algorithm>
#include <array>

#include "jit/runner_utilities.h"
#include "support/fail.h"
#include "support/system/cpu.h"

namespace jitkeep {
namespace {

/// What MLIR's math dialect, or LLVM after it, may call. Each has a version for floats.
constexpr auto kScalarMath = std::to_array<std::string_view>(
    {"acos",      "acosh", "asin",   "asinh", "atan",      "atan2", "atanh", "cbrt",
     "ceil",      "cos",   "cosh",   "erf",   "erfc",      "exp",   "exp10", "exp2",
     "expm1",     "fabs",  "floor",  "fma",   "fmax",      "fmin",  "fmod",  "ldexp",
     "log",       "log10", "log1p",  "log2",  "nearbyint", "pow",   "rint",  "round",
     "roundeven", "sin",   "sincos", "sinh",  "sqrt",      "tan",   "tanh",  "trunc"});

}  // namespace

KernelImage open_image(ByteView sealed) {
  auto image = unseal_record<KernelImage>(sealed);
  const auto inside = [&](const KernelImage::Pointer& pointer) {
    return pointer.offset + sizeof(void*) <= image.memory.size();
  };
  if (image.entry >= image.code_size || image.code_size > image.memory.size() ||
      !std::ranges::all_of(image.pointers, inside)) {
    fail(ErrorCode::corrupt_data, "an offset lies outside the kernel's image");
  }
  return image;
}

std::optional<std::string_view> library_of_import(std::string_view symbol) {
  for (const char* function : {"memcpy", "memmove", "memset", "printf", "putchar", "puts"}) {
    if (symbol == function) return "libc.so.6";
  }
  for (const auto function :
       {kCopyImport, kAllocateImport, kFreeImport, kFailImport, kGlobalImport}) {
    if (symbol == function) return "";
  }
  if (runner_utility(symbol) != nullptr) return "";
  for (const std::string_view function : kScalarMath) {
    if (symbol == function || symbol == std::string(function) + "f") return "libm.so.6";
  }
  for (const CpuTarget& target : cpu_targets()) {
    for (const std::string_view function :
         {"exp", "log", "log1p", "sin", "cos", "tanh", "erf", "pow"}) {
      for (const unsigned element_bytes : {4U, 8U}) {
        const unsigned operands = function == "pow" ? 2 : 1;
        if (symbol == vector_math_symbol(target, function, element_bytes, operands)) {
          return "libmvec.so.1";
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace jitkeep
