#include "jit/cuda/tokens.h"

#include <algorithm>
#include <string>

namespace jitkeep {
namespace {

bool is_in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '$' || static_cast<unsigned char>(c) >= 0x80;
}

std::size_t length_through(std::string_view code, std::string_view end, std::size_t from) {
  const std::size_t at = code.find(end, from);
  return at == std::string_view::npos ? code.size() : at + end.size();
}

/// Up to the next `end` or line break that has no backslash before it.
std::size_t length_until(std::string_view code, char end) {
  std::size_t length = 1;
  while (length < code.size() && code[length] != end && code[length] != '\n')
    length += code[length] == '\\' ? 2 : 1;
  return std::min(length, code.size());
}

/// Of the comment, quoted text or blank at the start. Zero if a token is there.
std::size_t length_to_skip(std::string_view code) {
  if (code.starts_with("//")) return length_until(code, '\n');
  if (code.starts_with("/*")) return length_through(code, "*/", 2);
  if (code.starts_with("\\\n")) return 2;
  if (code.starts_with("R\"")) {
    const std::string delimiter(code.substr(2, code.find('(') - 2));
    return length_through(code, ")" + delimiter + '"', 2);
  }
  if (code[0] == '"' || code[0] == '\'') {
    const std::size_t length = length_until(code, code[0]);
    return length + (code.substr(length).starts_with(code[0]) ? 1 : 0);
  }
  return static_cast<unsigned char>(code[0]) <= ' ' ? 1 : 0;
}

}  // namespace

std::vector<std::string_view> tokens_of(std::string_view code) {
  std::vector<std::string_view> tokens;
  for (bool in_directive = false; !code.empty();) {
    std::size_t length = in_directive && code[0] == '\n' ? 0 : length_to_skip(code);
    if (length == 0) {
      if (code[0] == '#' || code[0] == '\n') in_directive = code[0] == '#';
      length = std::max<std::size_t>(1, std::ranges::find_if_not(code, is_in_word) - code.begin());
      tokens.push_back(code.substr(0, length));
    }
    code.remove_prefix(length);
  }
  return tokens;
}

bool is_word(std::string_view token) { return is_in_word(token[0]); }

std::size_t find_outside_brackets(Tokens tokens, std::string_view wanted) {
  int depth = 0;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (depth == 0 && tokens[at] == wanted) return at;
    if (tokens[at].find_first_of("([{<") == 0) ++depth;
    if (tokens[at].find_first_of(")]}>") == 0) --depth;
  }
  return tokens.size();
}

std::vector<Tokens> split_list(Tokens tokens) {
  std::vector<Tokens> items;
  while (!tokens.empty()) {
    const std::size_t comma = find_outside_brackets(tokens, ",");
    items.push_back(tokens.first(comma));
    tokens = tokens.subspan(std::min(comma + 1, tokens.size()));
  }
  return items;
}

}  // namespace jitkeep
