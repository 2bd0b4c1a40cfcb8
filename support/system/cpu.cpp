#include "support/system/cpu.h"

#include <fmt/core.h>

#include <array>

#ifndef __x86_64__
#error "jitkeep runs on x86-64; support/system/cpu.cpp is where another processor starts"
#endif

namespace jitkeep {
namespace {

constexpr auto kTargets = std::to_array<CpuTarget>({
    {.name = "x86-64",
     .vector_bytes = 16,
     .vector_registers = 16,
     .has_fma = false,
     .vector_abi = 'b'},
    {.name = "x86-64-v2",
     .vector_bytes = 16,
     .vector_registers = 16,
     .has_fma = false,
     .vector_abi = 'b'},
    {.name = "x86-64-v3",
     .vector_bytes = 32,
     .vector_registers = 16,
     .has_fma = true,
     .vector_abi = 'd'},
    {.name = "x86-64-v4",
     .vector_bytes = 64,
     .vector_registers = 32,
     .has_fma = true,
     .vector_abi = 'e'},
});

}  // namespace

std::span<const CpuTarget> cpu_targets() { return kTargets; }

std::span<const CpuTarget> runnable_cpu_targets() {
  __builtin_cpu_init();
  if (__builtin_cpu_supports("x86-64-v4")) return cpu_targets().first(4);
  if (__builtin_cpu_supports("x86-64-v3")) return cpu_targets().first(3);
  if (__builtin_cpu_supports("x86-64-v2")) return cpu_targets().first(2);
  return cpu_targets().first(1);
}

std::string vector_math_symbol(const CpuTarget& target, std::string_view function,
                               unsigned element_bytes, unsigned operands) {
  return fmt::format("_ZGV{}N{}{}_{}{}", target.vector_abi, target.vector_bytes / element_bytes,
                     std::string(operands, 'v'), function, element_bytes == 4 ? "f" : "");
}

}  // namespace jitkeep
