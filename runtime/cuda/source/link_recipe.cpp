#include "runtime/cuda/source/link_recipe.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "jit/cuda/gpu_code.h"
#include "support/files/file.h"

namespace jitkeep::gpu {
namespace {

KeyEncoder request_of(std::span<const LinkRecipe::Part> parts, const LinkExtras& extras) {
  Encoder objects;
  for (const LinkRecipe::Part& part : parts) objects.put(part.content);
  Encoder libraries;
  for (const worker::LinkInput& library : extras.libraries) libraries.put(digest_of(library.code));
  return {{"objects", objects.take()},
          {"libraries", libraries.take()},
          {"link options", encode(extras.options)}};
}

/// The objects' own keys cover their targets and the toolkit's headers.
Digest toolkit_inputs(std::span<const LinkRecipe::Part> parts, Compilers& compilers) {
  Encoder inputs;
  for (const LinkRecipe::Part& part : parts) inputs.put(part.binary->key());
  if (const std::optional<CudaToolkit>& toolkit = compilers.toolkit())
    inputs.put(digest_of(read_file(toolkit->device_runtime).value_or("")));
  return digest_of(inputs.take());
}

}  // namespace

LinkRecipe::LinkRecipe(Backends& backends, const std::string& name, std::vector<Part> parts,
                       const LinkExtras& extras, std::string_view architecture)
    : KernelRecipe(name, request_of(parts, extras), backends, backends.compilers.gpu(architecture),
                   toolkit_inputs(parts, backends.compilers)),
      parts_(std::move(parts)),
      extras_(extras) {}

Recipe::Object LinkRecipe::load(Artifact artifact, const Reserve& reserve) {
  CudaImage image = open_cuda_image(artifact.payload);
  CudaBinary::OfSource of_source{
      .lookups = nullptr, .parameters = {}, .has_variables = has_variables(image.code)};
  for (const CudaImage::Kernel& kernel : image.kernels)
    of_source.parameters.push_back(parameters_of(kernel));
  return CudaBinary::load(std::move(image), key_in_memory, reserve, backends().devices,
                          std::move(of_source));
}

KernelParameters LinkRecipe::parameters_of(const CudaImage::Kernel& kernel) const {
  for (const Part& part : parts_) {
    const std::vector<CudaImage::Kernel>& kernels = part.binary->image().kernels;
    const auto found = std::ranges::find(kernels, kernel.symbol, &CudaImage::Kernel::symbol);
    if (found != kernels.end()) return part.binary->parameters(found - kernels.begin());
  }
  return KernelParameters(kernel.parameter_sizes.size());
}

Compilers::Compiled LinkRecipe::compile() {
  worker::LinkCuda request{.objects = {},
                           .libraries = extras_.libraries,
                           .options = extras_.options,
                           .target = toolchain().target(),
                           .toolkit = compilers().required_toolkit()};
  for (const Part& part : parts_) request.objects.push_back({part.name, part.binary->image()});
  return compilers().ask_nvrtc(std::move(request));
}

void LinkRecipe::describe(ReadableKey& key) const {
  for (std::size_t i = 0; i < parts_.size(); ++i)
    key.request.push_back({fmt::format("source {}", i), to_short_hex(parts_[i].content)});
  for (std::size_t i = 0; i < extras_.libraries.size(); ++i) {
    key.request.push_back(
        {fmt::format("library {}", i), to_short_hex(digest_of(extras_.libraries[i].code))});
  }
  key.request.push_back(
      {"link options", in_quotes(fmt::to_string(fmt::join(extras_.options, " ")))});
  key.variant = toolchain().fields();
  key.variant.push_back({"toolkit inputs", to_hex(id().variant), /*derived=*/true});
}

}  // namespace jitkeep::gpu
