#include "support/system/cpu.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/fail.h"

#ifndef __x86_64__
#error "jitkeep runs on x86-64; support/system/cpu.cpp is where another processor starts"
#endif

namespace jitkeep {
namespace {

constexpr auto kTargets = std::to_array<CpuTarget>({
    // name, vector bytes, vector registers, FMA, vector ABI
    {"x86-64", 16, 16, false, 'b'},
    {"x86-64-v2", 16, 16, false, 'b'},
    {"x86-64-v3", 32, 16, true, 'd'},
    {"x86-64-v4", 64, 32, true, 'e'},
});

}  // namespace

std::span<const CpuTarget> cpu_targets() { return kTargets; }

const CpuTarget& cpu_target_named(std::string_view name) {
  const auto target = std::ranges::find(cpu_targets(), name, &CpuTarget::name);
  if (target == cpu_targets().end()) fail(ErrorCode::compile_failed, "unknown target {}", name);
  return *target;
}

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
