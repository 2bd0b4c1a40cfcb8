#include <array>

#include "runtime/objects/bound_recipe.h"

namespace jitkeep::detail {
namespace {

struct NotedLink final : Signature {
  NotedLink(const SignatureKey& key, const Recipe::Loaded& entry, std::shared_ptr<const void> kept)
      : Signature(key, entry.key), object(entry.object), data(std::move(kept)) {}

  std::shared_ptr<const CachedObject> object;
  std::shared_ptr<const void> data;
};

}  // namespace

ForeignFunction::ForeignFunction(std::string name)
    : owner_(std::make_shared<SignatureOwner>(std::move(name), nullptr)) {}

std::optional<ForeignFunction::Found> ForeignFunction::find(Probe probe) const {
  Engine& engine = Engine::default_engine();
  const std::array words{owner_->id(), probe.hash, probe.attempt};
  const MemoryTier::ReadGuard known = engine.memory().read(SignatureKey(words));
  if (!known) return std::nullopt;
  const auto& link = known.as<NotedLink>();
  engine.record(link.entry());
  return Found{value_of(*link.object), link.data};
}

std::shared_ptr<const void> ForeignFunction::install(Probe probe, SignatureData data,
                                                     const ForeignRecipe& recipe) const {
  Engine& engine = Engine::default_engine();
  BoundRecipe bound(engine, recipe);
  const Loader::Obtained obtained = engine.supply(bound);
  const std::array words{owner_->id(), probe.hash, probe.attempt};
  engine.memory().link(
      std::make_unique<NotedLink>(SignatureKey(words), obtained, std::move(data.value)),
      owner_->index(), heap_cost(sizeof(NotedLink)) + ByteCount{data.bytes});
  engine.record(obtained.key);
  return value_of(*obtained.object);
}

void ForeignFunction::clear() const { owner_->clear(); }

}  // namespace jitkeep::detail
