// From a Program to its binaries.
#include <algorithm>
#include <optional>
#include <utility>

#include "jit/cuda/gpu_code.h"
#include "jit/cuda/kernel_types.h"
#include "runtime/cuda/driver/context.h"
#include "runtime/cuda/source/program_state.h"
#include "runtime/cuda/source/source_recipe.h"
#include "runtime/engine.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep {
namespace detail {
namespace {

/// A tier may hold older PTX under an architecture that NVRTC did not know.
void check_is_for(std::string_view architecture, const CudaImage& image, const std::string& name) {
  const auto number = [](std::string_view text) { return text.substr(text.find('_') + 1); };
  const std::optional<std::string_view> target = target_of_ptx(image.code);
  if (!target || number(*target) == number(architecture)) return;
  fail(ErrorCode::compile_failed, "{}: NVRTC {} cannot compile for {}", printable(name),
       format_cuda_version(image.cuda_version), architecture);
}

cuda::Binary public_binary(const CudaImage& image, Provenance provenance) {
  cuda::Binary binary{.provenance = std::move(provenance),
                      .code = image.code,
                      .lowered_names = {},
                      .kernels = {},
                      .log = image.log};
  for (const auto& [expression, symbol] : image.lowered_names) {
    if (!is_probe_expression(expression)) binary.lowered_names[expression] = symbol;
  }
  for (const CudaImage::Kernel& kernel : image.kernels) binary.kernels.push_back(kernel.name);
  return binary;
}

}  // namespace

std::shared_ptr<const gpu::CudaBinary> ProgramState::binary_for(const std::string& kernel,
                                                                std::string_view architecture) {
  const bool is_named = !checked_.architecture.empty();
  if (is_named) architecture = checked_.architecture;
  const bool needs_own_module =
      kernel.find_first_of("<&(") != std::string::npos &&
      !std::ranges::binary_search(checked_.source.name_expressions, kernel);
  const std::string_view instance = needs_own_module ? std::string_view(kernel) : "";

  SmallBuffer<std::uint64_t> words(4 +
                                   (architecture.size() + instance.size()) / sizeof(std::uint64_t));
  words.push_back(id());
  words.push_back(architecture.size());
  append_as_words(architecture, words);
  append_as_words(instance, words);

  const Request request{.architecture = architecture, .is_named = is_named, .instance = instance};
  while (true) {
    std::optional<std::size_t> kept_before;  // Unless there is a signature.
    auto binary = get<gpu::CudaBinary>(SignatureKey(words.items()), [&] {
      worker::CudaSource source = source_for(request);
      kept_before = source.headers.kept.size();
      return recipe_for(request, std::move(source));
    });
    if (is_named) check_is_for(architecture, binary->image(), name());
    if (!kept_before || keep_headers_of(*binary, request, *kept_before)) return binary;
    cache().memory().unlink_all(index());
  }
}

std::shared_ptr<const gpu::ModuleLease> ProgramState::load(
    gpu::Context& context, std::shared_ptr<const gpu::CudaBinary> binary) {
  gpu::DeviceTiers& devices = engine_or_default(engine()).backends.devices;
  if (!binary->has_variables())
    return std::make_shared<const gpu::ModuleLease>(devices, context, std::move(binary));

  const Digest key = combined(binary->key(), context.serial);
  const MutexLock lock(loading_);
  if (const auto known = leases_.find(key); known != leases_.end()) return known->second;
  std::erase_if(leases_, [](const auto& known) { return known.second->context().is_retired(); });
  auto lease = std::make_shared<const gpu::ModuleLease>(devices, context, std::move(binary));
  return leases_[key] = std::move(lease);
}

worker::CudaSource ProgramState::source_for(const Request& request) const {
  worker::CudaSource source = checked_.source;
  source.headers.kept = headers_.headers();
  if (auto& expressions = source.name_expressions; !request.instance.empty())
    expressions.emplace(std::ranges::lower_bound(expressions, request.instance), request.instance);
  return source;
}

gpu::SourceRecipe ProgramState::recipe_for(const Request& request,
                                           worker::CudaSource source) const {
  return {engine_or_default(engine()).backends, name(), std::move(source), request.architecture,
          !request.is_named};
}

// False if a header was edited since the binary was sought. The snapshot has the edit then, and the
// binary must be sought again.
bool ProgramState::keep_headers_of(const gpu::CudaBinary& binary, const Request& request,
                                   std::size_t kept_before) {
  return headers_.extend(checked_.source.headers, binary.lookups()) == kept_before ||
         recipe_for(request, source_for(request)).leads_to(binary);
}

cuda::Binary ProgramState::compile(std::string_view architecture) {
  std::string target = architecture.empty() ? checked_.architecture
                                            : gpu::checked_architecture(name(), architecture);
  const bool is_named = !target.empty();
  if (!is_named) target = gpu::EnteredContext(std::nullopt)->architecture;
  const Request request{.architecture = target, .is_named = is_named, .instance = {}};
  while (true) {
    gpu::SourceRecipe recipe = recipe_for(request, source_for(request));
    const Obtained obtained = cache().obtain(recipe, index());
    const auto& binary = static_cast<const gpu::CudaBinary&>(*obtained.object);
    if (is_named) check_is_for(target, binary.image(), name());
    if (!keep_headers_of(binary, request, recipe.kept_headers())) continue;
    return public_binary(
        binary.image(),
        {.digest = to_hex(recipe.id().request), .target = target, .origin = obtained.origin});
  }
}

}  // namespace detail

namespace cuda {

Program::Program(const Source& source)
    : state_(std::make_shared<detail::ProgramState>(source, nullptr)) {}

Program::Program(const Runtime& runtime, const Source& source)
    : state_(std::make_shared<detail::ProgramState>(source, detail::engine_of(runtime))) {}

Binary Program::compile(std::string_view architecture) const {
  return state_->compile(architecture);
}

void Program::clear() const { state_->clear(); }

}  // namespace cuda
}  // namespace jitkeep
