// The user's own objects as entries.
#include <fmt/format.h>

#include <utility>

#include <jitkeep/detail/object_cache.h>

#include "cache/opaque_recipe.h"
#include "runtime/describe.h"
#include "runtime/objects/cache_scope.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::detail {
namespace {

//   key  = part
//   part = kind bits [bytes, padded to words] | kOpen part* kClose
constexpr std::uint64_t kOpen = '[';
constexpr std::uint64_t kClose = ']';

using Words = std::span<const std::uint64_t>;

/// "3, [16, 16], "relu""
std::string describe_key(Words key, bool is_stored) {
  constexpr std::size_t kLongest = 200;
  if (key.front() == kOpen) key = key.subspan(1, key.size() - 2);
  std::string text;
  for (std::size_t at = 0; at < key.size() && text.size() < kLongest;) {
    const std::uint64_t kind = key[at++];
    if (kind != kClose && !text.empty() && text.back() != '[') text += ", ";
    if (kind == kOpen || kind == kClose) {
      text += static_cast<char>(kind);
      continue;
    }
    const Argument part{static_cast<Argument::Kind>(kind), key[at], key.data() + at + 1};
    text += is_stored ? describe(part) : without_value(part);
    at += 1 + (part.points_to_bytes() ? round_up(part.bits, sizeof kind) / sizeof kind : 0);
  }
  return text.size() < kLongest ? text : text + "...";
}

/// It borrows the type and the builder.
ObjectRecipe recipe_for(const std::string& name, const ObjectType& type, std::string scope,
                        Words key, const ObjectCache::Builder& build) {
  const auto with_size = [&type](std::shared_ptr<const void> object) {
    const std::size_t bytes = std::max(type.size(object.get()), type.own_size);
    return ObjectRecipe::Value{std::move(object), bytes};
  };
  const std::string signature = "(" + describe_key(key, type.serialize != nullptr) + ")";
  ObjectRecipe recipe{
      .key = {.content = {{"cache", name},
                          {"type", encode(type.key_name, type.name, type.own_size)},
                          {"key", Bytes(as_bytes(key))}},
              .variant = {{"version", fmt::format("\"{}\"", type.version)},
                          {"scope", std::move(scope)}},
              .function = name,
              .signature = signature,
              .request = {{"key", signature},
                          {"types", fmt::format("{} to {}", type.key_name, type.name)}}},
      .build = [&build, with_size] { return with_size(build()); }};
  if (!type.serialize) return recipe;
  recipe.serialize = [&type](const void* object) {
    const auto bytes = std::make_shared<const Bytes>(type.serialize(object));
    return ObjectRecipe::Serialized{*bytes, bytes};
  };
  recipe.deserialize = [&type, with_size](const ObjectRecipe::Serialized& stored) {
    return with_size(type.deserialize(stored.view));
  };
  return recipe;
}

}  // namespace

// The first word is kept for the cache's ID.
FlatKey::FlatKey() {
  words_.reserve(32);
  words_.push_back(0);
}

void FlatKey::add_value(const Argument& value) {
  words_.insert(words_.end(), {static_cast<std::uint64_t>(value.kind), value.bits});
  if (value.points_to_bytes())
    append_as_words({static_cast<const char*>(value.pointer), value.bits}, words_);
}

void FlatKey::open() { words_.push_back(kOpen); }
void FlatKey::close() { words_.push_back(kClose); }

struct ObjectCache::State : SignatureOwner {
  State(std::string name, std::shared_ptr<Engine> engine, ObjectType of_values)
      : SignatureOwner(std::move(name), std::move(engine)),
        type(std::move(of_values)),
        scope(type, *this) {}

  ObjectType type;
  CacheScope scope;
};

ObjectCache::ObjectCache(std::string name, ObjectType type, std::shared_ptr<Engine> engine) {
  if (!type.size) {
    fail(ErrorCode::invalid_argument, "{}: a cache needs `size`, to know what its values take",
         printable(name));
  }
  if (!type.serialize != !type.deserialize) {
    fail(ErrorCode::invalid_argument, "{}: give both `serialize` and `deserialize`, or neither",
         printable(name));
  }
  state_ = std::make_shared<State>(std::move(name), std::move(engine), std::move(type));
}

Pinned ObjectCache::get_or_build(FlatKey key, const Builder& build, Site builder_site) const {
  key.words_[0] = state_->id();
  const SignatureKey signature(key.words_);
  TieredCache& cache = state_->cache();
  Recipe::Object object = cache.find(signature);
  if (!object) {
    const ObjectRecipe given =
        recipe_for(state_->name(), state_->type, state_->scope.for_builder(builder_site),
                   Words(key.words_).subspan(1), build);
    OpaqueRecipe recipe(given, cache.settings().salt(), {.needs_slot = false});
    object = cache.obtain(recipe, state_->index(), signature).object;
  }
  const void* const value = OpaqueObject::of(object).value.get();
  return {state_->engine(), {std::move(object), value}};
}

void ObjectCache::clear() const { state_->clear(); }

}  // namespace jitkeep::detail
