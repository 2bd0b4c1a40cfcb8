#pragma once

#include <string>

#include <jitkeep/detail/foreign.h>

#include "cache/key.h"
#include "runtime/describe.h"
#include "support/encoding/codec.h"

namespace jitkeep {

inline constexpr const char* kKindField = "kind";

inline std::vector<Field> as_fields(const detail::NamedTexts& texts) {
  std::vector<Field> fields;
  fields.reserve(texts.size());
  for (const auto& [name, value] : texts) fields.push_back({name, value});
  return fields;
}

inline EntryId entry_id_of(const detail::ForeignKey& key, const std::string& salt) {
  return {
      .request = digest_fields({{"foreign", key.kind}, {"content", key.content}, {"salt", salt}}),
      .variant = digest_fields({{"variant", encode(as_fields(key.variant))}})};
}

inline std::vector<Field> request_fields_of(const detail::ForeignKey& key,
                                            const std::string& salt) {
  std::vector<Field> fields = as_fields(key.request);
  fields.push_back({kKindField, key.kind});
  for (const auto& [name, value] : key.hints) fields.push_back({name, value, /*derived=*/true});
  fields.push_back({"captures or code", to_short_hex(digest_of(key.content)), /*derived=*/true});
  add_salt_field(salt, fields);
  return fields;
}

}  // namespace jitkeep
