#pragma once

#include <memory>

#include <jitkeep/detail/foreign.h>

#include "runtime/engine.h"
#include "runtime/objects/key.h"
#include "runtime/opaque_object.h"

namespace jitkeep::detail {

inline const std::shared_ptr<const void>& value_of(const CachedObject& object) {
  return static_cast<const OpaqueObject&>(object).value;
}

/// A ForeignRecipe as the Loader takes it.
class BoundRecipe : public Recipe {
 public:
  BoundRecipe(Engine& engine, const ForeignRecipe& given)
      : Recipe(given.key.function, entry_id_of(given.key, engine.settings().salt())),
        engine_(engine),
        given_(given) {}

  bool is_storable() const override { return given_.serialize != nullptr; }
  DiskTier::Maker maker() const override { return DiskTier::Maker::builder; }
  FrontEnd front_end() const override { return FrontEnd::memoize; }

  Loaded load(const Artifact& artifact) override { return consume(Artifact(artifact)); }

  Loaded consume(Artifact&& artifact) override {
    auto owner = std::make_shared<const Artifact>(std::move(artifact));
    const Duration compile_time = owner->compile_time;
    const auto read = [&](ByteView bytes) { return given_.deserialize({bytes, std::move(owner)}); };
    return admit(OpaqueObject::deserialize(*this, *owner, read), compile_time);
  }

  Built build() override {
    const Stopwatch building;
    const ForeignRecipe::Value value = given_.build();
    const Duration time = building.elapsed();
    return {.loaded = admit(value, time), .compile_time = time};
  }

  std::optional<Stored> take_stored_form() override {
    const std::optional<ForeignRecipe::Serialized> bytes = given_.serialize(value_.get());
    if (!bytes) return std::nullopt;
    return Stored{.payload = seal_rope(OpaqueObject::kFormat, Rope(bytes->view, bytes->owner)),
                  .ir = ir()};
  }

  std::string signature() const override { return given_.key.signature; }

 protected:
  std::vector<Field> request_fields() const override {
    return request_fields_of(given_.key, engine_.settings().salt());
  }
  std::vector<Field> variant_fields() const override { return as_fields(given_.key.variant); }

  virtual std::string ir() const { return {}; }

  /// What the entry holds. It comes before the charge.
  virtual std::shared_ptr<const void> to_keep(const ForeignRecipe::Value& value,
                                              Duration /*build_time*/) {
    return value.object;
  }

  Engine& engine() const { return engine_; }

 private:
  Loaded admit(const ForeignRecipe::Value& value, Duration build_time) {
    value_ = value.object;
    return {OpaqueObject::make(engine_.memory(), to_keep(value, build_time), value.bytes),
            key_in_memory()};
  }

  Engine& engine_;
  const ForeignRecipe& given_;
  std::shared_ptr<const void> value_;
};

}  // namespace jitkeep::detail
