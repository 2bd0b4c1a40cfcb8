#include "jit/toolchain.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "jit/cuda/cuda_image.h"
#include "jit/kernel_image.h"
#include "jit/worker/protocol.h"
#include "support/system/build_id.h"
#include "support/system/cpu.h"

namespace jitkeep {
namespace {

constexpr std::string_view kGpuTriple = "nvptx64-nvidia-cuda";

/// All that a loader must understand.
std::string platform(std::string_view triple, const Format& image) {
  return fmt::format("{}, image format {}", triple, image.version);
}

}  // namespace

Toolchain Toolchain::for_cpu(const Compiler& compiler, std::string target) {
  return {platform(kTargetTriple, KernelImage::kFormat), std::move(target), compiler};
}

Toolchain Toolchain::for_gpu(const Compiler& compiler, std::string architecture) {
  return {platform(kGpuTriple, CudaImage::kFormat), std::move(architecture), compiler};
}

Toolchain::Toolchain(std::string platform, std::string target, Compiler compiler)
    : platform_(std::move(platform)),
      target_(std::move(target)),
      compiler_(std::move(compiler)),
      variant_(
          KeyEncoder(
              {{"platform", platform_}, {"target", target_}, {"compiler", compiler_.value_or("")}})
              .digest()) {}

bool Toolchain::is_for_gpu() const { return platform_.starts_with(kGpuTriple); }

std::vector<Field> Toolchain::fields() const {
  return {{"platform", platform_},
          {"target", target_},
          {"compiler", compiler_.value_or("(not installed)")}};
}

bool Toolchain::can_run(std::span<const Field> variant) const {
  if (find_field(variant, "platform") != platform_) return false;
  const std::string_view theirs = find_field(variant, "target").value_or("");
  const auto level = [](std::string_view name) {
    return std::ranges::find(cpu_targets(), name, &CpuTarget::name);
  };
  // A processor runs the code of every lower level. A GPU needs its own architecture.
  return theirs == target_ || level(theirs) < level(target_);
}

Toolchain::Compiler identify_mlir(const std::filesystem::path& helpers) {
  const std::optional<std::string> worker = build_id(helpers / worker::kMlirProgram);
  if (!worker) return std::nullopt;
  return fmt::format("{} {}", worker::kMlirProgram, *worker);
}

// nvrtcVersion would not do: it is the same for every update of a release.
Toolchain::Compiler identify_nvrtc(const std::filesystem::path& helpers,
                                   const std::optional<CudaToolkit>& toolkit) {
  const std::optional<std::string> worker = build_id(helpers / worker::kNvrtcProgram);
  const std::optional<std::string> nvrtc = toolkit ? build_id(toolkit->nvrtc) : std::nullopt;
  if (!worker || !nvrtc) return std::nullopt;
  return fmt::format("{} {}, NVRTC {}, its builtins {}, nvJitLink {}", worker::kNvrtcProgram,
                     *worker, *nvrtc, build_id(toolkit->builtins).value_or("(not found)"),
                     build_id(toolkit->linker).value_or("(not found)"));
}

}  // namespace jitkeep
