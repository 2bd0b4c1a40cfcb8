#pragma once

#include <jitkeep/detail/object_recipe.h>

#include "cache/recipe.h"

namespace jitkeep {

/// An entry whose value the cache knows nothing of.
struct OpaqueObject final : CachedObject {
  OpaqueObject(Charge charge, std::shared_ptr<const void> built, Duration time)
      : CachedObject(std::move(charge)), value(std::move(built)), build_time(time) {}

  static const OpaqueObject& of(const Recipe::Object& object) {
    return static_cast<const OpaqueObject&>(*object);
  }

  std::shared_ptr<const void> value;
  Duration build_time;
};

/// The recipe of every compiler that runs in the user's process: a Cache's builder, a memoised
/// function, or a framework. It borrows its arguments.
class OpaqueRecipe final : public Recipe {
 public:
  OpaqueRecipe(const detail::ObjectRecipe& given, const std::string& salt, Options how);

  Built build(const Reserve& reserve) override;
  std::optional<Serialized> serialize() override;
  Object load(Artifact artifact, const Reserve& reserve) override;
  std::string signature() const override { return given_.key.signature; }

 protected:
  void describe(ReadableKey& key) const override;

 private:
  const detail::ObjectRecipe& given_;
  std::shared_ptr<const void> built_;
};

std::vector<Field> as_fields(const detail::NamedTexts& texts);

}  // namespace jitkeep
