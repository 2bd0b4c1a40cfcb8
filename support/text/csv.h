// Tables as spreadsheets save them. For the tools and examples: the library does not link this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace jitkeep::csv {

inline constexpr std::string_view kSeparators = ",;\t|";
inline constexpr ByteCount kLargestFile = 1_GiB;

struct Row {
  std::size_t line = 0;  ///< Where it ends, from 1.
  std::vector<std::string> cells;
  /// Stands for the rest of a file in which a quote after `line` never ends.
  bool unclosed = false;

  /// Empty beyond the last.
  std::string_view cell(std::size_t column) const;

  bool is_comment() const { return cells[0].starts_with("# "); }

  /// Whether it starts as the row does that a spreadsheet adds at the foot of a table.
  bool is_called_total() const;

  /// Throws if it is unclosed, or has something in a column that the header lacks.
  void check_against(const Row& header) const;
};

/// The file in UTF-8, without a byte order mark. It may be in UTF-16.
std::string read_text(const std::filesystem::path& path);

/// Trims the cells, and leaves out blank rows. `visit` says whether to go on.
void for_each_row(const std::string& text, char separator,
                  const std::function<bool(const Row&)>& visit);

/// Not negative, with a decimal point or comma.
std::optional<double> parse_number(std::string_view text);

/// Takes `374`, `374.0` and `3.74e+02`. It leaves `1.000` and `1,234` alone, as they can be read in
/// two ways.
std::optional<std::uint64_t> parse_whole_number(std::string_view text, std::uint64_t most);

}  // namespace jitkeep::csv
