// Tables as spreadsheets save them. For the tools and examples: the library does not link this.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace jitkeep::csv {

struct Row {
  std::size_t line = 0;  ///< Where it starts, from 1.
  std::vector<std::string> cells;

  /// Empty beyond the last.
  std::string_view cell(std::size_t column) const;

  /// As is the row that a spreadsheet adds at the foot of a table.
  bool is_labelled_total() const;
};

struct Table {
  /// Whatever its letter case and punctuation. Throws if there are two.
  std::optional<std::size_t> column(std::string_view name) const;

  /// The rows below the header, without empty ones, comments and repeats of the header.
  void for_each_row(const std::function<void(const Row&)>& visit) const;

  std::string_view text;
  char separator = ',';
  Row header;         ///< If the file has none, it is on line 0 and its cells are empty.
  Row first_numbers;  ///< The first row that has any.
};

/// The header is the row that has most of the `names`, or else the fullest above any numbers.
/// Errors, also those of `use`, name the file.
void read_table(const std::filesystem::path& path, std::span<const std::string> names,
                const std::function<void(const Table&)>& use);

/// Not negative, with a decimal point or comma.
std::optional<double> parse_number(std::string_view text);

/// Takes `374`, `374.0` and `3.74e+02`, but not the ambiguous `1.000` and `1,234`.
std::optional<std::uint64_t> parse_whole_number(std::string_view text, std::uint64_t most);

}  // namespace jitkeep::csv
