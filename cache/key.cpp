#include "cache/key.h"

#include <algorithm>

#include "support/encoding/codec.h"

namespace jitkeep {

Digest digest_fields(std::initializer_list<std::pair<std::string_view, ByteView>> fields) {
  Encoder encoder;
  for (const auto& [tag, value] : fields) {
    encoder.put(tag);
    encoder.put(value);
  }
  return digest_of(encoder.take());
}

std::optional<std::string_view> find_field(std::span<const Field> fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  if (found == fields.end()) return std::nullopt;
  return found->value;
}

}  // namespace jitkeep
