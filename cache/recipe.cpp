#include "cache/recipe.h"

#include "support/text/text.h"

namespace jitkeep {

Recipe::Recipe(const std::string& function, KeyEncoder request, const std::string& salt,
               const Digest& variant)
    : function_(function), salt_(salt) {
  request.add("salt", salt);
  id_ = {.request = std::move(request).digest(), .variant = variant};
  flight = key_in_memory = memory_key(id_);
}

std::string Recipe::title() const { return printable(function_ + signature()); }

ReadableKey Recipe::key() const {
  ReadableKey key{
      .id = id_, .function = function_, .signature = signature(), .request = {}, .variant = {}};
  describe(key);
  if (!salt_.empty()) key.request.push_back({"salt", in_quotes(salt_)});
  return key;
}

}  // namespace jitkeep
