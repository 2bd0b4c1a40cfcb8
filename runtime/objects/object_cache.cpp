// The user's own objects as entries.
#include <fmt/format.h>

#include <utility>

#include <jitkeep/detail/object_cache.h>

#include "runtime/describe.h"
#include "runtime/engine.h"
#include "runtime/objects/cache_scope.h"
#include "runtime/opaque_object.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::detail {
namespace {

//   key  = part
//   part = kind bits [bytes, padded to words] | kOpen part* kClose
constexpr std::uint64_t kOpen = '[';
constexpr std::uint64_t kClose = ']';

using Words = std::span<const std::uint64_t>;

ByteView bytes_of(Words words) {
  return {reinterpret_cast<const char*>(words.data()), words.size_bytes()};
}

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

class ObjectRecipe final : public Recipe {
 public:
  ObjectRecipe(Engine& engine, const std::string& name, const ObjectType& type, std::string scope,
               Words key, const ObjectCache::Builder& builder)
      : Recipe(name,
               {.request = digest_fields({{"cache", name},
                                          {"type", encode(type.key_name, type.name, type.own_size)},
                                          {"key", bytes_of(key)},
                                          {"salt", engine.settings().salt()}}),
                .variant = digest_fields({{"version", type.version}, {"scope", scope}})}),
        engine_(engine),
        type_(type),
        scope_(std::move(scope)),
        key_(key),
        builder_(builder) {}

  bool is_storable() const override { return type_.serialize != nullptr; }
  DiskTier::Maker maker() const override { return DiskTier::Maker::builder; }

  Loaded load(const Artifact& artifact) override {
    value_ = OpaqueObject::deserialize(*this, artifact, type_.deserialize);
    return admit();
  }

  Built build() override {
    const Stopwatch building;
    value_ = builder_();
    const Duration time = building.elapsed();
    return {.loaded = admit(), .compile_time = time};
  }

  std::optional<Stored> take_stored_form() override {
    return Stored{.payload = seal_rope(OpaqueObject::kFormat, type_.serialize(value_.get())),
                  .ir = {}};
  }

  std::string signature() const override { return "(" + describe_key(key_, is_storable()) + ")"; }

 protected:
  std::vector<Field> request_fields() const override {
    std::vector<Field> fields{{"key", signature()},
                              {"types", fmt::format("{} to {}", type_.key_name, type_.name)}};
    add_salt_field(engine_.settings().salt(), fields);
    return fields;
  }

  std::vector<Field> variant_fields() const override {
    return {{"version", describe(type_.version)}, {"scope", scope_}};
  }

 private:
  Loaded admit() {
    const std::size_t size = std::max(type_.size(value_.get()), type_.own_size);
    return {OpaqueObject::make(engine_.memory(), value_, size), memory_key(id())};
  }

  Engine& engine_;
  const ObjectType& type_;
  std::string scope_;
  Words key_;
  const ObjectCache::Builder& builder_;
  std::shared_ptr<const void> value_;
};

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
  Engine& engine = engine_or_default(state_->engine());
  key.words_[0] = state_->id();
  std::shared_ptr<const OpaqueObject> object =
      engine.obtain<OpaqueObject>(*state_, SignatureKey(key.words_), [&] {
        return ObjectRecipe(engine, state_->name(), state_->type,
                            state_->scope.for_builder(builder_site), Words(key.words_).subspan(1),
                            build);
      });
  const void* const value = object->value.get();
  return {state_->engine(), {std::move(object), value}};
}

void ObjectCache::clear() const { state_->clear(); }

}  // namespace jitkeep::detail
