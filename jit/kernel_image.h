#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "jit/scratch_layout.h"
#include "support/encoding/seal.h"

namespace jitkeep {

/// A linked CPU kernel that runs at any page-aligned address. To load it, copy `memory` and patch
/// its 8-byte pointers; that takes no LLVM.
struct KernelImage {
  static constexpr Format kFormat{.magic = "JKIM", .version = 2};

  struct Pointer {
    std::uint32_t offset = 0;
    /// Add the address of this import to the bytes at `offset`, or the image's own if it is empty.
    std::string symbol;

    static auto fields(auto& self) { return std::tie(self.offset, self.symbol); }
  };

  Bytes memory;                 ///< Machine code, then read-only data.
  std::uint32_t code_size = 0;  ///< Where the data starts.
  std::uint32_t entry = 0;      ///< The offset of the KernelEntry.
  std::vector<Pointer> pointers;
  ScratchLayout scratch;

  static auto fields(auto& self) {
    return std::tie(self.memory, self.code_size, self.entry, self.pointers, self.scratch);
  }
};

/// Throws ErrorCode::corrupt_data unless the image is whole and all its offsets lie within it.
KernelImage open_image(ByteView sealed);

// What a user's MLIR may import from the runtime. The first three names are MLIR's.
inline constexpr std::string_view kCopyImport = "memrefCopy";
inline constexpr std::string_view kAllocateImport = "_mlir_memref_to_llvm_alloc";
inline constexpr std::string_view kFreeImport = "_mlir_memref_to_llvm_free";
/// Takes a message, and never returns.
inline constexpr std::string_view kFailImport = "jitkeep_fail";
/// Gives the address of a mutable global. Takes its position, its initial bytes or null for zeros,
/// its size and its alignment.
inline constexpr std::string_view kGlobalImport = "jitkeep_global";

/// The shared library that has a symbol, if kernels may import it. Empty for the runtime's own.
std::optional<std::string_view> library_of_import(std::string_view symbol);

}  // namespace jitkeep
