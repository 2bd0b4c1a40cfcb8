// From a Program to its binaries.
#include <algorithm>
#include <utility>

#include "runtime/cuda/context.h"
#include "runtime/cuda/program_state.h"
#include "runtime/cuda/source_recipe.h"
#include "runtime/engine.h"

namespace jitkeep {
namespace detail {

std::shared_ptr<const gpu::CudaBinary> ProgramState::binary_for(const std::string& kernel,
                                                                std::string_view architecture) {
  if (!checked_.architecture.empty()) architecture = checked_.architecture;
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

  Engine& runtime = engine_or_default(engine());
  return runtime.obtain<gpu::CudaBinary>(*this, ShortcutKey(words.items()), [&] {
    worker::CudaSource source = checked_.source;
    if (needs_own_module) {
      auto& expressions = source.name_expressions;
      expressions.insert(std::ranges::lower_bound(expressions, kernel), kernel);
    }
    return gpu::SourceRecipe(runtime, name(), std::move(source), architecture);
  });
}

cuda::Binary ProgramState::compile(std::string_view architecture) {
  std::string target = architecture.empty() ? checked_.architecture
                                            : gpu::checked_architecture(name(), architecture);
  if (target.empty()) target = gpu::EnteredContext(std::nullopt)->architecture;

  Engine& runtime = engine_or_default(engine());
  gpu::SourceRecipe recipe(runtime, name(), checked_.source, target);
  const Supplier::Supplied supplied = runtime.supply(*this, recipe);
  const CudaImage& image = static_cast<const gpu::CudaBinary&>(*supplied.object).image();
  cuda::Binary binary{.provenance = {.digest = to_hex(recipe.id().request),
                                     .target = target,
                                     .origin = supplied.origin},
                      .code = image.code,
                      .lowered_names = {},
                      .kernels = {},
                      .log = image.log};
  for (const auto& [expression, symbol] : image.lowered_names)
    binary.lowered_names[expression] = symbol;
  for (const CudaImage::Kernel& kernel : image.kernels) binary.kernels.push_back(kernel.name);
  return binary;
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
