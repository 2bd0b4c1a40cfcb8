#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/key.h"
#include "support/cpu.h"

namespace jitkeep {

/// The second level of a key: what builds CPU kernels here, and for which processor. It is known
/// without starting the compiler.
class Toolchain {
 public:
  /// `worker` is jitkeep-mlir. Its build ID covers MLIR, LLVM and our code generator.
  explicit Toolchain(const std::filesystem::path& worker,
                     const CpuTarget& target = runnable_cpu_targets().back());

  bool installed() const { return build_.has_value(); }
  const CpuTarget& target() const { return target_; }
  const Digest& variant() const { return variant_; }
  std::vector<Field> fields() const;

 private:
  const CpuTarget& target_;
  std::optional<std::string> build_;
  Digest variant_;
};

/// Whether this machine can run the code of a variant, whichever compiler built it.
bool is_runnable(std::span<const Field> variant);

}  // namespace jitkeep
