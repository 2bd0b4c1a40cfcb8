#include <jitkeep/detail/foreign.h>

#include "cache/opaque_recipe.h"
#include "runtime/signature_owner.h"

namespace jitkeep::detail {
namespace {

std::array<std::uint64_t, 3> words_of(const SignatureOwner& owner, const Digest& signature) {
  const auto [low, high] = std::bit_cast<std::array<std::uint64_t, 2>>(signature);
  return {owner.id(), low, high};
}

}  // namespace

ObjectTable::ObjectTable(std::string name)
    : owner_(std::make_shared<SignatureOwner>(std::move(name), nullptr)) {}

std::shared_ptr<const void> ObjectTable::find(const Digest& signature) const {
  const Recipe::Object object = owner_->cache().find(SignatureKey(words_of(*owner_, signature)));
  return object ? OpaqueObject::of(object).value : nullptr;
}

std::shared_ptr<const void> ObjectTable::install(const Digest& signature, std::size_t bytes,
                                                 const ObjectRecipe& recipe) const {
  TieredCache& cache = owner_->cache();
  OpaqueRecipe opaque(recipe, cache.settings().salt(),
                      {.front_end = FrontEnd::memoize, .needs_slot = false});
  const Obtained obtained =
      cache.obtain(opaque, owner_->index(), SignatureKey(words_of(*owner_, signature)), {bytes});
  return OpaqueObject::of(obtained.object).value;
}

void ObjectTable::clear() const { owner_->clear(); }

}  // namespace jitkeep::detail
