#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace jitkeep {

std::string_view trimmed(std::string_view text);

/// Without outer spaces and one pair of enclosing quotes.
std::string_view unquoted(std::string_view text);

std::string_view without_byte_order_mark(std::string_view text);

/// Without a byte-order mark, and with every line ended by a line feed alone.
std::string as_unix_text(std::string text);

/// Whether it is one of the words, which spaces separate, in any letter case.
bool is_one_of(std::string_view text, std::string_view words);

/// ASCII only, whatever the locale.
std::string lowercase(std::string_view text);

/// For names that match whatever their letter case, spaces and punctuation.
std::string simplified(std::string_view name);

std::vector<std::string_view> split(std::string_view text, char separator);

/// Safe to show on one line of a terminal: control characters and invalid UTF-8 become `\xNN`.
std::string printable(std::string_view text);

/// As `printable`, but keeps line breaks and tabs.
std::string printable_lines(std::string_view text);

/// The candidate that takes the fewest edits to reach. There must be at least one.
std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);

}  // namespace jitkeep
