#include <array>

#include "runtime/objects/bound_recipe.h"

namespace jitkeep::detail {
namespace {

struct NotedLink final : Shortcut {
  NotedLink(const ShortcutKey& key, const Recipe::Loaded& entry, std::shared_ptr<const void> kept)
      : Shortcut(key, entry.key), object(entry.object), note(std::move(kept)) {}

  std::shared_ptr<const Resident> object;
  std::shared_ptr<const void> note;
};

}  // namespace

ForeignFunction::ForeignFunction(std::string name)
    : owner_(std::make_shared<ShortcutOwner>(std::move(name), nullptr)) {}

std::optional<ForeignFunction::Found> ForeignFunction::find(Place place) const {
  Engine& engine = Engine::default_engine();
  const std::array words{owner_->id(), place.hash, place.attempt};
  const MemoryTier::Pin known = engine.memory().pin(ShortcutKey(words));
  if (!known) return std::nullopt;
  const auto& link = known.as<NotedLink>();
  engine.record(link.entry());
  return Found{value_of(*link.object), link.note};
}

std::shared_ptr<const void> ForeignFunction::learn(Place place, Note note,
                                                   const ForeignRecipe& recipe) const {
  Engine& engine = Engine::default_engine();
  BoundRecipe bound(engine, recipe);
  const Supplier::Supplied supplied = engine.supply(bound);
  const std::array words{owner_->id(), place.hash, place.attempt};
  engine.memory().link(
      std::make_unique<NotedLink>(ShortcutKey(words), supplied, std::move(note.value)),
      owner_->belongings(), heap_cost(sizeof(NotedLink)) + ByteCount{note.bytes});
  engine.record(supplied.key);
  return value_of(*supplied.object);
}

void ForeignFunction::clear() const { owner_->clear(); }

}  // namespace jitkeep::detail
