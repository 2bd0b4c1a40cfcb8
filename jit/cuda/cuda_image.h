#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "jit/control_flow.h"
#include "jit/scratch_layout.h"
#include "support/encoding/seal.h"

namespace jitkeep {

/// What NVRTC made, and all that it takes to launch it.
struct CudaImage {
  static constexpr Format kFormat{.magic = "JKCU", .version = 2};

  struct Kernel {
    std::string symbol;
    std::string name;  ///< As the source spells it, with its namespace and template arguments.
    std::vector<std::uint32_t> parameter_sizes;

    static auto fields(auto& self) {
      return std::tie(self.symbol, self.name, self.parameter_sizes);
    }
  };

  struct LoweredName {
    std::string expression;
    std::string symbol;

    static auto fields(auto& self) { return std::tie(self.expression, self.symbol); }
  };

  /// An address or an i64 that a traced function's kernel takes.
  struct Operand {
    static constexpr std::uint32_t kNumber = 0;  ///< The offset is all.
    static constexpr std::uint32_t kScratch = 1;
    static constexpr std::uint32_t kFirstParameter = 2;  ///< Of the kernel convention.

    std::uint32_t buffer = kNumber;
    Extent offset{};  ///< In bytes.

    static auto fields(auto& self) { return std::tie(self.buffer, self.offset); }
  };

  struct Launch {
    static constexpr unsigned kThreads = 256;
    /// Enough to fill any GPU. If a launch asks for more, each block takes several turns.
    static constexpr std::int64_t kMostBlocks = 4096;

    std::uint32_t kernel = 0;
    Extent blocks = 1;
    std::vector<Operand> operands;

    static auto fields(auto& self) { return std::tie(self.kernel, self.blocks, self.operands); }
  };

  /// The host runs the controls.
  using Instruction = std::variant<Launch, Control<Operand>>;

  Bytes code;                     ///< A cubin or PTX; or for the linker, LTO IR.
  std::int32_t cuda_version = 0;  ///< NVRTC's: 12090 for 12.9.
  ByteCount device_bytes;         ///< What it is expected to take once loaded.
  std::vector<Kernel> kernels;
  std::vector<LoweredName> lowered_names;  ///< The user's, and those of kernel_types.h.
  std::string log;                         ///< NVRTC's warnings.

  // Of a traced function only.
  std::vector<Instruction> program;
  ScratchLayout scratch;

  static auto fields(auto& self) {
    return std::tie(self.code, self.cuda_version, self.device_bytes, self.kernels,
                    self.lowered_names, self.log, self.program, self.scratch);
  }
};

/// "12.9"
std::string format_cuda_version(int version);

/// Throws ErrorCode::corrupt_data unless the image is whole, its launches fit its kernels, and its
/// controls nest.
CudaImage open_cuda_image(ByteView sealed);

}  // namespace jitkeep
