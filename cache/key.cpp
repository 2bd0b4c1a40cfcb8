#include "cache/key.h"

#include <algorithm>

namespace jitkeep {

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongestText = 80;
  if (text.size() <= kLongestText) return fmt::format("\"{}\"", text);
  return fmt::format("\"{}...\" ({})", text.substr(0, kLongestText), to_short_hex(digest_of(text)));
}

std::optional<std::string_view> find_field(std::span<const Field> fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  if (found == fields.end()) return std::nullopt;
  return found->value;
}

}  // namespace jitkeep
