#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/key.h"
#include "jit/cuda/toolkit.h"

namespace jitkeep {

/// The second level of a key: which compiler builds the code, and for which machine. It is known
/// without starting the compiler.
class Toolchain {
 public:
  /// What `identify_mlir` or `identify_nvrtc` gave.
  using Compiler = std::optional<std::string>;

  static Toolchain for_cpu(const Compiler& compiler, std::string target);
  static Toolchain for_gpu(const Compiler& compiler, std::string architecture);

  bool installed() const { return compiler_.has_value(); }
  bool is_for_gpu() const;
  const Compiler& compiler() const { return compiler_; }
  const std::string& target() const { return target_; }
  const Digest& variant() const { return variant_; }
  std::vector<Field> fields() const;

  /// Whether a machine of this target can run the code of a variant, whichever compiler built it.
  bool can_run(std::span<const Field> variant) const;

 private:
  Toolchain(std::string platform, std::string target, Compiler compiler);

  std::string platform_;
  std::string target_;
  Compiler compiler_;
  Digest variant_;
};

// Nothing if the compiler is not installed. A worker's build ID covers our code generator, and
// that of jitkeep-mlir covers MLIR and LLVM too.
Toolchain::Compiler identify_mlir(const std::filesystem::path& helpers);
Toolchain::Compiler identify_nvrtc(const std::filesystem::path& helpers,
                                   const std::optional<CudaToolkit>& toolkit);

}  // namespace jitkeep
