// Enough of C++'s lexical rules to read declarations and demangled names.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace jitkeep {

using Tokens = std::span<const std::string_view>;

/// Words, and every other character alone. Comments and quoted text are left out, and each
/// directive ends with the token "\n".
std::vector<std::string_view> tokens_of(std::string_view code);

/// A name, a keyword or a number.
bool is_word(std::string_view token);

/// Where the wanted token first stands outside all brackets; or else the number of tokens.
std::size_t find_outside_brackets(Tokens tokens, std::string_view wanted);

/// Splits at the commas outside all brackets.
std::vector<Tokens> split_list(Tokens tokens);

}  // namespace jitkeep
