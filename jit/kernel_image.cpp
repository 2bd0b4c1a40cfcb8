#include "jit/kernel_image.h"

#include <algorithm>
#include <array>

#include "support/cpu.h"
#include "support/fail.h"

namespace jitkeep {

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
  if (symbol == "memcpy" || symbol == "memmove" || symbol == "memset") return "libc.so.6";
  for (const CpuTarget& target : cpu_targets()) {
    for (const std::string_view function : {"exp", "log", "log1p", "sin", "cos", "tanh", "pow"}) {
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
