#include "lengths.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <span>

#include "support/fail.h"
#include "support/text/csv.h"
#include "support/text/text.h"

namespace jitkeep::demo {
namespace {

using csv::Row;

constexpr std::uint64_t kLongest = 1'000'000;

std::optional<std::uint64_t> parse_length(std::string_view text) {
  return csv::parse_whole_number(text, kLongest);
}

std::vector<Row> rows_of(const std::string& text, char separator) {
  std::vector<Row> rows;
  csv::for_each_row(text, separator, [&](const Row& row) {
    rows.push_back(row);
    return true;
  });
  return rows;
}

/// Not a number in any spelling, nor what a program writes in place of one.
bool is_name(std::string_view text) {
  constexpr std::string_view kFullWidthDigit = "\xEF\xBC";
  return text.find_first_not_of("+-0123456789.,eE ") != std::string_view::npos &&
         !text.starts_with(kFullWidthDigit) && !(text.starts_with('#') && text.ends_with('!')) &&
         !is_one_of(simplified(text), "nan inf infinity na null none");
}

Lengths read_column(const Row& header, std::span<const Row> rows, std::size_t column) {
  Lengths lengths;
  for (const Row& row : rows) {
    if (row.cells == header.cells && is_name(row.cell(column))) continue;  // Joined files.
    if (row.is_comment() || row.is_called_total()) continue;
    row.check_against(header);
    const std::optional<std::uint64_t> length = parse_length(row.cell(column));
    if (!length) {
      fail(ErrorCode::invalid_argument,
           "line {}: \"{}\" is not a length; write a whole number up to {} in plain digits",
           row.line, printable(row.cell(column)), kLongest);
    }
    lengths.push_back(static_cast<std::int64_t>(*length));
  }
  if (lengths.empty()) fail(ErrorCode::invalid_argument, "it has no rows of data");
  return lengths;
}

/// Whatever stands above the header is a title.
std::optional<Lengths> read_named_column(std::span<const Row> rows, std::string_view name) {
  const std::string wanted = simplified(name);
  for (std::size_t header = 0; header < rows.size(); ++header) {
    const std::vector<std::string>& names = rows[header].cells;
    const auto count = std::ranges::count(names, wanted, simplified);
    if (count > 1)
      fail(ErrorCode::invalid_argument, "{} columns are called {}", count, printable(name));
    if (count == 1) {
      const std::size_t column = std::ranges::find(names, wanted, simplified) - names.begin();
      return read_column(rows[header], rows.subspan(header + 1), column);
    }
    if (std::ranges::any_of(names, [](const auto& text) { return parse_length(text).has_value(); }))
      break;
  }
  return std::nullopt;
}

std::optional<Lengths> read_only_column_of_numbers(std::span<const Row> rows) {
  std::vector<std::size_t> numeric;
  const Row& sample = rows[std::min<std::size_t>(1, rows.size() - 1)];
  for (std::size_t column = 0; column < sample.cells.size(); ++column) {
    if (parse_length(sample.cells[column])) numeric.push_back(column);
  }
  if (numeric.size() != 1) return std::nullopt;
  const bool has_header = is_name(rows[0].cell(numeric[0]));
  return read_column(rows[0], rows.subspan(has_header ? 1 : 0), numeric[0]);
}

Lengths find_lengths(const std::string& text, const std::string& column) {
  // The separator that splits the first row most is tried first.
  std::vector<std::vector<Row>> readings;
  for (const char separator : csv::kSeparators) readings.push_back(rows_of(text, separator));
  if (readings[0].empty()) fail(ErrorCode::invalid_argument, "it is empty");
  std::erase_if(readings, [](const auto& rows) { return rows.empty(); });
  std::ranges::stable_sort(readings, std::greater(),
                           [](const auto& rows) { return rows[0].cells.size(); });

  const std::vector<std::string> usual{"ContextTokens", "length", "n"};
  for (const std::string& name : column.empty() ? usual : std::vector{column}) {
    for (const std::vector<Row>& rows : readings) {
      if (auto lengths = read_named_column(rows, name)) return *std::move(lengths);
    }
  }
  if (column.empty()) {
    if (auto lengths = read_only_column_of_numbers(readings[0])) return *std::move(lengths);
  }
  fail(ErrorCode::invalid_argument, "{}; with --column, choose one of: {}",
       column.empty() ? "it is not clear which column holds the lengths"
                      : "it has no column " + printable(column),
       printable(fmt::to_string(fmt::join(readings[0][0].cells, ", "))));
}

}  // namespace

Lengths synthetic_lengths() {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): both runs need one stream.
  Lengths lengths(5000);
  for (std::int64_t& length : lengths) {
    const double uniform = static_cast<double>(random()) / std::mt19937::max();
    length = 1 + std::llround(900 * std::pow(uniform, 4));
  }
  return lengths;
}

Lengths read_lengths(const std::filesystem::path& path, const std::string& column) {
  try {
    return find_lengths(csv::read_text(path), column);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", printable(path.native()), error.what());
  }
}

}  // namespace jitkeep::demo
