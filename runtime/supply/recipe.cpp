#include "runtime/supply/recipe.h"

#include "support/text/text.h"

namespace jitkeep {

Digest memory_key(const EntryId& id) { return combined(id.request, id.variant); }

std::string Recipe::title() const { return printable(function_ + signature()); }

ReadableKey Recipe::key() const {
  return {.id = id_,
          .function = function_,
          .signature = signature(),
          .request = request_fields(),
          .variant = variant_fields()};
}

}  // namespace jitkeep
