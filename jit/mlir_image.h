#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "jit/kernel_image.h"
#include "support/shape.h"

namespace jitkeep {

/// A user's MLIR module, compiled.
///
/// Its KernelEntry takes every value as 8-byte words. `scalars` has the function's position, then
/// its arguments, and `buffers[0]` gets the words of its results. A number is one word. An array is
/// MLIR's memref descriptor: two pointers, the offset, then the lengths and the strides.
struct MlirImage {
  static constexpr Format kFormat{.magic = "JKML", .version = 1};
  static constexpr std::int64_t kAnyLength = -1;

  struct Value {
    enum class Kind : std::uint8_t { number, array, written_array };

    Kind kind = Kind::number;
    TensorType type;

    static auto fields(auto& self) { return std::tie(self.kind, self.type); }
  };

  struct Function {
    std::string name;
    std::vector<Value> parameters;
    std::vector<Value> results;
    std::string problem;  ///< Why it cannot be called, if that is so.

    static auto fields(auto& self) {
      return std::tie(self.name, self.parameters, self.results, self.problem);
    }
  };

  Bytes kernel;                     ///< A sealed KernelImage.
  std::vector<Function> functions;  ///< The public ones.

  static auto fields(auto& self) { return std::tie(self.kernel, self.functions); }
};

}  // namespace jitkeep
