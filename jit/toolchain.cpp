#include "jit/toolchain.h"

#include <fmt/core.h>

#include <algorithm>

#include "jit/kernel_image.h"
#include "support/build_id.h"

namespace jitkeep {
namespace {

/// All that a loader must understand.
std::string platform() {
  return fmt::format("{}, image format {}", kTargetTriple, KernelImage::kFormat.version);
}

}  // namespace

Toolchain::Toolchain(const std::filesystem::path& worker, const CpuTarget& target)
    : target_(target),
      build_(build_id(worker)),
      variant_(digest_fields(
          {{"platform", platform()}, {"target", target.name}, {"compiler", build_.value_or("")}})) {
}

std::vector<Field> Toolchain::fields() const {
  return {{"platform", platform()},
          {"target", std::string(target_.name)},
          {"compiler", "jitkeep-mlir " + build_.value_or("(not installed)")}};
}

bool is_runnable(std::span<const Field> variant) {
  const std::string_view target = find_field(variant, "target").value_or("");
  return find_field(variant, "platform") == platform() &&
         std::ranges::count(runnable_cpu_targets(), target, &CpuTarget::name) > 0;
}

}  // namespace jitkeep
