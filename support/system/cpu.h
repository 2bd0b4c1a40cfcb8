// Everything that depends on the processor family.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace jitkeep {

/// A set of CPU features that code is generated for. Kernels use nothing beyond it, so its name
/// alone tells which machines can run them.
struct CpuTarget {
  std::string_view name;  ///< As LLVM spells it.
  unsigned vector_bytes;
  unsigned vector_registers;
  bool has_fma;
  char vector_abi;  ///< The letter of its variants in glibc's vector math library.

  std::int64_t lanes() const { return vector_bytes / 4; }  ///< Of f32.
};

inline constexpr std::string_view kTargetTriple = "x86_64-unknown-linux-gnu";

/// From the most portable to the fastest.
std::span<const CpuTarget> cpu_targets();

/// Throws ErrorCode::compile_failed if there is none.
const CpuTarget& cpu_target_named(std::string_view name);

/// The targets that this machine can run; the last is the best.
std::span<const CpuTarget> runnable_cpu_targets();

/// For each turn of a loop that waits for another thread.
inline void relax_processor() { __builtin_ia32_pause(); }

/// The symbol of glibc's vector form of a math function, such as `_ZGVeN16v_sinf`.
std::string vector_math_symbol(const CpuTarget& target, std::string_view function,
                               unsigned element_bytes, unsigned operands);

}  // namespace jitkeep
