// Bytes for a framework that asks first and stores later, and so cannot hand the cache its build.
#include <jitkeep/detail/foreign.h>

#include "cache/opaque_recipe.h"
#include "runtime/engine.h"

namespace jitkeep::detail {
namespace {

OpaqueRecipe blob_recipe(const ObjectRecipe& given) {
  return {given, default_cache().settings().salt(), {.saves_compile = false}};
}

std::vector<EntryId> blobs_of_kind(const std::string& kind) {
  store::Client& store = default_cache().store();
  std::vector<EntryId> ids;
  for (store::List request; store.is_enabled();) {
    const auto page = store.ask(request);
    if (!page || page->empty()) break;
    request.after = page->back().label.key.id;
    for (const EntrySummary& entry : *page) {
      if (find_field(entry.label.key.request, "kind") == kind) ids.push_back(entry.label.key.id);
    }
  }
  return ids;
}

}  // namespace

std::optional<std::string> get_blob(const ObjectKey& key) {
  std::optional<std::string> bytes;
  const ObjectRecipe given{.key = key, .deserialize = [&](const ObjectRecipe::Serialized& stored) {
                             bytes = stored.view;
                             return ObjectRecipe::Value();
                           }};
  OpaqueRecipe recipe = blob_recipe(given);
  default_cache().loader().load(recipe);
  return bytes;
}

void put_blob(const ObjectKey& key, std::string_view bytes, Duration compile_time) {
  const ObjectRecipe given{
      .key = key, .serialize = [&](const void*) { return ObjectRecipe::Serialized{bytes}; }};
  OpaqueRecipe recipe = blob_recipe(given);
  default_cache().loader().store(recipe, compile_time);
}

bool erase_blob(const ObjectKey& key) {
  const EntryId id = blob_recipe({key}).id();
  store::Client& store = default_cache().store();
  return store.is_enabled() && store.ask(store::Get{id}).value_or(std::nullopt) &&
         store.ask(store::Erase{{id}});
}

std::size_t count_blobs(const std::string& kind) { return blobs_of_kind(kind).size(); }

void erase_blobs(const std::string& kind) {
  if (const auto ids = blobs_of_kind(kind); !ids.empty())
    default_cache().store().ask(store::Erase{ids});
}

}  // namespace jitkeep::detail
