#include "runtime/cuda/source/translation_unit.h"

#include <algorithm>
#include <utility>

#include "jit/cuda/gpu_code.h"
#include "runtime/engine.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::gpu {
namespace {

/// A tier may hold older PTX under an architecture that NVRTC did not know.
void check_is_for(std::string_view architecture, const CudaImage& image, const std::string& name) {
  const auto number = [](std::string_view text) { return text.substr(text.find('_') + 1); };
  const std::optional<std::string_view> target = target_of_ptx(image.code);
  if (!target || number(*target) == number(architecture)) return;
  fail(ErrorCode::compile_failed, "{}: NVRTC {} cannot compile for {}", printable(name),
       format_cuda_version(image.cuda_version), architecture);
}

}  // namespace

ObtainedBinary obtain_binary(TieredCache& cache, Recipe& recipe, OwnerIndex& owner,
                             const SignatureKey* signature) {
  const Obtained obtained =
      signature != nullptr ? cache.obtain(recipe, owner, *signature) : cache.obtain(recipe, owner);
  return {.binary = std::static_pointer_cast<const CudaBinary>(obtained.object),
          .request = recipe.id().request,
          .origin = obtained.origin};
}

ObtainedBinary TranslationUnit::obtain(Engine& engine, OwnerIndex& owner, const Request& request,
                                       const SignatureKey* signature) {
  while (true) {
    SourceRecipe recipe = recipe_for(engine, request);
    ObtainedBinary obtained = obtain_binary(engine.cache, recipe, owner, signature);
    const CudaBinary& binary = *obtained.binary;
    try {
      if (request.is_named) check_is_for(request.architecture, binary.image(), name_);
    } catch (const Error&) {
      engine.cache.memory().unlink_all(owner);
      throw;
    }
    if (headers_.extend(checked_.source.headers, binary.lookups()) == recipe.kept_headers() ||
        recipe_for(engine, request).leads_to(binary)) {
      return obtained;
    }
    // A header was edited since the binary was sought. The snapshot has the edit.
    if (signature != nullptr) engine.cache.memory().unlink_all(owner);
  }
}

Digest TranslationUnit::content_of(const CudaBinary& binary, Engine& engine,
                                   const Request& request) const {
  return recipe_for(engine, request).content_of(binary);
}

SourceRecipe TranslationUnit::recipe_for(Engine& engine, const Request& request) const {
  worker::CudaSource source = checked_.source;
  source.headers.kept = headers_.headers();
  if (auto& expressions = source.name_expressions; !request.instance.empty())
    expressions.emplace(std::ranges::lower_bound(expressions, request.instance), request.instance);
  return {engine.backends, name_, std::move(source), request.architecture, !request.is_named};
}

}  // namespace jitkeep::gpu
