#include "runtime/supply/words.h"

#include <fmt/format.h>

#include <bit>

#include "runtime/array_data.h"

namespace jitkeep {

std::string in_words(std::string_view text) {
  constexpr std::size_t kLongestText = 80;
  if (text.size() <= kLongestText) return fmt::format("\"{}\"", text);
  return fmt::format("\"{}...\" ({})", text.substr(0, kLongestText), to_short_hex(digest_of(text)));
}

std::string in_words(const detail::Argument& argument) {
  switch (argument.kind) {
    using enum detail::Argument::Kind;
    case boolean: return fmt::to_string(argument.bits != 0);
    case signed_integer: return fmt::to_string(static_cast<std::int64_t>(argument.bits));
    case unsigned_integer: return fmt::to_string(argument.bits);
    case real: return fmt::to_string(std::bit_cast<double>(argument.bits));
    case text:
      return in_words(std::string_view(static_cast<const char*>(argument.pointer), argument.bits));
    case dims:
      return to_string(Dims(std::span(static_cast<const std::int64_t*>(argument.pointer),
                                      argument.bits / sizeof(std::int64_t))));
    case list: return fmt::format("a vector of {}", argument.bits);
    case array: break;
  }
  const detail::ArrayData& data = array_in(argument);
  std::vector<std::string> lengths;
  for (const std::int64_t length : data.shape()) {
    const bool dynamic = (argument.bits >> lengths.size() & 1U) != 0;
    lengths.push_back(dynamic ? "?" : fmt::to_string(length));
  }
  std::string words = fmt::format("{}[{}]", name_of(data.dtype()), fmt::join(lengths, ", "));
  if (!data.is_contiguous()) words += " with strides " + to_string(data.strides());
  if (data.device()) words += fmt::format(" on GPU {}", *data.device());
  return words;
}

void add_salt_field(const std::string& salt, std::vector<Field>& fields) {
  if (!salt.empty()) fields.push_back({"salt", in_words(salt)});
}

}  // namespace jitkeep
