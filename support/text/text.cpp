#include "support/text/text.h"

#include <algorithm>
#include <locale>
#include <numeric>

#include "support/encoding/digest.h"

namespace jitkeep {
namespace {

/// Length of the well-formed, printable UTF-8 character that `text` starts with, or 0.
std::size_t printable_prefix(std::string_view text) {
  if (text[0] >= ' ' && text[0] <= '~') return 1;
  // An old libstdc++ has no facet for char8_t.
  const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char, std::mbstate_t>>(std::locale::classic());
  const auto* const start = text.data();
  const char* end = start;
  std::mbstate_t state{};
  char32_t code = 0;
  char32_t* written = nullptr;
  utf8.in(state, start, start + text.size(), end, &code, &code + 1, written);
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return control || surrogate || reorders ? 0 : end - start;
}

std::string escape(std::string_view text, std::string_view kept) {
  std::string out;
  while (!text.empty()) {
    const std::size_t length =
        kept.find(text[0]) != std::string_view::npos ? 1 : printable_prefix(text);
    out += length > 0 ? std::string(text.substr(0, length)) : "\\x" + to_hex(text.substr(0, 1));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 0; i < to.size(); ++i) {
      const std::size_t replace = diagonal + (letter == to[i] ? 0 : 1);
      diagonal = row[i + 1];
      row[i + 1] = std::min({replace, row[i] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) - first + 1);
}

std::string_view unquoted(std::string_view text) {
  text = trimmed(text);
  const bool quoted = text.size() >= 2 && text.front() == text.back() &&
                      (text.front() == '"' || text.front() == '\'');
  return quoted ? trimmed(text.substr(1, text.size() - 2)) : text;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string as_unix_text(std::string text) {
  text.erase(0, text.size() - without_byte_order_mark(text).size());
  std::size_t kept = std::min(text.find('\r'), text.size());
  for (std::size_t at = kept; at < text.size(); ++at) {
    const bool ends_line = text[at] == '\r';
    text[kept++] = ends_line ? '\n' : text[at];
    if (ends_line && text[at + 1] == '\n') ++at;
  }
  text.resize(kept);
  return text;
}

bool is_one_of(std::string_view text, std::string_view words) {
  return std::ranges::count(split(words, ' '), lowercase(trimmed(text))) > 0;
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string simplified(std::string_view name) {
  std::string letters = lowercase(name);
  std::erase_if(letters, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
  return letters;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (;;) {
    const std::size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string printable(std::string_view text) { return escape(text, ""); }

std::string printable_lines(std::string_view text) { return escape(text, "\n\t"); }

std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates) {
  return *std::ranges::min_element(candidates, {}, [&](std::string_view candidate) {
    return edit_distance(lowercase(word), lowercase(candidate));
  });
}

}  // namespace jitkeep
