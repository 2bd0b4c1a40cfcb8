#include <jitkeep/detail/foreign.h>

#include "cache/opaque_recipe.h"
#include "runtime/signature_owner.h"

namespace jitkeep::detail {

ObjectTable::ObjectTable(std::string name)
    : owner_(std::make_shared<SignatureOwner>(std::move(name), nullptr)) {}

std::optional<ObjectTable::Found> ObjectTable::find(Probe probe) const {
  const std::array words{owner_->id(), probe.hash, probe.attempt};
  auto [object, data] = owner_->cache().find(SignatureKey(words));
  if (!object) return std::nullopt;
  return Found{OpaqueObject::of(object).value, std::move(data)};
}

std::shared_ptr<const void> ObjectTable::install(Probe probe, SignatureData data,
                                                 const ObjectRecipe& recipe) const {
  TieredCache& cache = owner_->cache();
  OpaqueRecipe opaque(recipe, cache.settings().salt(),
                      {.front_end = FrontEnd::memoize, .needs_slot = false});
  const std::array words{owner_->id(), probe.hash, probe.attempt};
  return OpaqueObject::of(
             cache.obtain(opaque, owner_->index(), SignatureKey(words), std::move(data)).object)
      .value;
}

void ObjectTable::clear() const { owner_->clear(); }

}  // namespace jitkeep::detail
