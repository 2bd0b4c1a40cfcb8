#include "cache/opaque_recipe.h"

#include <jitkeep/interrupt.h>

#include "support/fail.h"

namespace jitkeep {
namespace {

using detail::ObjectRecipe;

constexpr Format kObjectFormat{.magic = "JKOB", .version = 1};

KeyEncoder encode_content(const detail::NamedTexts& content) {
  KeyEncoder encoder;
  for (const auto& [tag, value] : content) encoder.add(tag, value);
  return encoder;
}

Recipe::Object make_object(ObjectRecipe::Value value, Duration build_time, const Reserve& reserve) {
  constexpr std::size_t kLargest = std::size_t{1} << 56U;  // Far from overflow.
  constexpr ByteCount kOverhead =
      heap_cost(sizeof(OpaqueObject)) + heap_cost(4 * sizeof(void*)) * 2;
  return std::allocate_shared<OpaqueObject>(
      SlabAllocator<OpaqueObject>(),
      reserve(ByteCount{std::min(value.bytes, kLargest)} + kOverhead), std::move(value.object),
      build_time);
}

}  // namespace

OpaqueRecipe::OpaqueRecipe(const ObjectRecipe& given, const std::string& salt, Options how)
    : Recipe(given.key.function, encode_content(given.key.content), salt,
             KeyEncoder({{"variant", encode(as_fields(given.key.variant))}}).digest()),
      given_(given) {
  options = std::move(how);
  options.is_storable = given.serialize != nullptr;
  if (!given.instance.empty())
    flight = key_in_memory = combined(key_in_memory, digest_of(given.instance));
}

Recipe::Built OpaqueRecipe::build(const Reserve& reserve) {
  const Stopwatch building;
  ObjectRecipe::Value value = given_.build();
  const Duration time = value.build_time.value_or(building.elapsed());
  built_ = value.object;
  return {.object = make_object(std::move(value), time, reserve), .compile_time = time};
}

std::optional<Recipe::Serialized> OpaqueRecipe::serialize() {
  const std::optional<ObjectRecipe::Serialized> bytes = given_.serialize(built_.get());
  if (!bytes) return std::nullopt;
  return Serialized{.payload = seal_rope(kObjectFormat, Rope(bytes->view, bytes->owner)),
                    .ir = given_.print_ir ? given_.print_ir() : ""};
}

Recipe::Object OpaqueRecipe::load(Artifact artifact, const Reserve& reserve) {
  auto payload = std::make_shared<const Bytes>(std::move(artifact.payload));
  ObjectRecipe::Value value;
  try {
    const ByteView bytes = unseal(kObjectFormat, *payload);
    value = given_.deserialize({bytes, std::move(payload)});
  } catch (const Interrupted&) {
    throw;
  } catch (...) {
    fail(ErrorCode::corrupt_data, "the deserialiser of {} failed: {}", title(), what_was_thrown());
  }
  return make_object(std::move(value), artifact.compile_time, reserve);
}

void OpaqueRecipe::describe(ReadableKey& key) const {
  key.request = as_fields(given_.key.request);
  for (const auto& [name, value] : given_.key.hints)
    key.request.push_back({name, value, /*derived=*/true});
  key.variant = as_fields(given_.key.variant);
}

std::vector<Field> as_fields(const detail::NamedTexts& texts) {
  std::vector<Field> fields;
  fields.reserve(texts.size());
  for (const auto& [name, value] : texts) fields.push_back({name, value});
  return fields;
}

}  // namespace jitkeep
