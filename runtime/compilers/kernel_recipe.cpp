#include "runtime/compilers/kernel_recipe.h"

#include <algorithm>
#include <utility>

namespace jitkeep {

std::vector<EntryId> KernelRecipe::other_ids_in(Tier& tier) {
  std::vector<EntryId> ids;
  if (toolchain_.installed()) return ids;
  for (const ReadableKey& key : runnable_variants(tier)) ids.push_back(key.id);
  return ids;
}

Recipe::Built KernelRecipe::build(const Reserve& reserve) {
  auto [compiled, compile_time] = compile();
  const Stopwatch loading;
  Object object = load({.id = id_of(compiled), .payload = compiled.image}, reserve);
  serialized_ = {.payload = std::move(compiled.image), .ir = std::move(compiled.ir)};
  return {
      .object = std::move(object), .compile_time = compile_time, .load_time = loading.elapsed()};
}

std::optional<Recipe::Serialized> KernelRecipe::serialize() {
  // A compiler that was installed after we started is not the one that the key names.
  if (!compilers().is_still_installed(toolchain_)) return std::nullopt;
  return std::move(serialized_);
}

std::vector<ReadableKey> KernelRecipe::runnable_variants(Tier& tier) const {
  std::vector<ReadableKey> keys = tier.variants(id().request);
  std::erase_if(keys, [this](const ReadableKey& key) { return !toolchain_.can_run(key.variant); });
  std::ranges::stable_sort(keys, std::greater(), [](const ReadableKey& key) {
    return find_field(key.variant, "target");
  });
  return keys;
}

}  // namespace jitkeep
