#include <array>

#include "runtime/engine.h"
#include "runtime/foreign/key.h"
#include "runtime/users_object.h"

namespace jitkeep::detail {
namespace {

struct NotedLink final : Shortcut {
  NotedLink(const ShortcutKey& key, const Recipe::Loaded& entry, std::shared_ptr<const void> kept)
      : Shortcut(key, entry.key), object(entry.object), note(std::move(kept)) {}

  std::shared_ptr<const Resident> object;
  std::shared_ptr<const void> note;
};

const std::shared_ptr<const void>& value_of(const Resident& object) {
  return static_cast<const UsersObject&>(object).value;
}

class BoundRecipe final : public Recipe {
 public:
  BoundRecipe(Engine& engine, const ForeignRecipe& given)
      : Recipe(given.key.function, entry_id_of(given.key, engine.settings().salt())),
        engine_(engine),
        given_(given) {}

  bool is_storable() const override { return given_.serialize != nullptr; }
  DiskTier::Maker maker() const override {
    return given_.is_for_jax ? DiskTier::Maker::compiler : DiskTier::Maker::builder;
  }
  FrontEnd front_end() const override {
    return given_.is_for_jax ? FrontEnd::jax : FrontEnd::memoize;
  }

  Loaded load(const Artifact& artifact) override {
    return admit(UsersObject::deserialize(*this, artifact, given_.deserialize));
  }

  Built build() override {
    const Stopwatch building;
    ForeignRecipe::Value value = given_.build();
    const Duration time = building.elapsed();
    return {.loaded = admit(std::move(value)), .compile_time = time};
  }

  std::optional<Stored> take_stored_form() override {
    const std::optional<std::string> bytes = given_.serialize(value_.get());
    if (!bytes) return std::nullopt;
    return Stored{.payload = seal(UsersObject::kFormat, *bytes), .ir = given_.key.ir};
  }

  std::string signature() const override { return given_.key.signature; }

 protected:
  std::vector<Field> request_fields() const override {
    return request_fields_of(given_.key, engine_.settings().salt());
  }
  std::vector<Field> variant_fields() const override { return as_fields(given_.key.variant); }

 private:
  Loaded admit(ForeignRecipe::Value value) {
    value_ = std::move(value.object);
    return {UsersObject::make(engine_.memory(), value_, value.bytes), memory_key(id())};
  }

  Engine& engine_;
  const ForeignRecipe& given_;
  std::shared_ptr<const void> value_;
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
