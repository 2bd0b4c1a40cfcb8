#include "lengths.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <random>
#include <span>

#include "csv_rows.h"
#include "support/fail.h"
#include "support/text.h"

namespace jitkeep::demo {
namespace {

constexpr std::int64_t kLongest = 1'000'000;
constexpr std::string_view kSeparators = ",;\t|";

/// Names match whatever their letter case, spaces and punctuation.
std::string simplified(std::string_view name) {
  std::string letters = lowercase(name);
  std::erase_if(letters, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
  return letters;
}

/// Takes `374`, `374.0` and `3.74e+02`. It leaves `1.000` and `1,234` alone, as they can be read in
/// two ways.
std::optional<std::int64_t> parse_length(std::string text) {
  std::ranges::replace(text, ',', '.');
  const std::size_t point = text.find('.');
  if (point != std::string::npos && text.size() - point == 4) return std::nullopt;
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number);
  const bool whole = error == std::errc() && rest == end && number == std::floor(number);
  if (!whole || number < 0 || number > kLongest) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

/// A comment, or the row that a spreadsheet adds at the foot of a table.
bool is_remark(const Row& row) {
  const std::string label = simplified(row.cells[0]);
  return label == "total" || label == "grandtotal" || label == "sum" ||
         row.cells[0].starts_with("# ");
}

bool is_name(std::string_view text) {
  return text.find_first_not_of("+-0123456789.,e ") != std::string_view::npos;
}

std::string cell(const Row& row, std::size_t column) {
  return column < row.cells.size() ? row.cells[column] : "";
}

std::size_t filled_width(const Row& row) {
  const auto last =
      std::ranges::find_if_not(row.cells.rbegin(), row.cells.rend(), &std::string::empty);
  return row.cells.rend() - last;
}

Lengths read_column(const Row& header, std::span<const Row> rows, std::size_t column) {
  Lengths lengths;
  for (const Row& row : rows) {
    if (row.unclosed)
      fail(ErrorCode::invalid_argument, "a quote after line {} is never closed", row.line);
    if (row.cells == header.cells && is_name(cell(row, column))) continue;  // Joined files.
    if (is_remark(row)) continue;
    if (filled_width(row) > header.cells.size()) {
      fail(ErrorCode::invalid_argument, "line {} has {} cells, but line {} has {}", row.line,
           filled_width(row), header.line, header.cells.size());
    }
    const std::optional<std::int64_t> length = parse_length(cell(row, column));
    if (!length) {
      fail(ErrorCode::invalid_argument,
           "line {}: \"{}\" is not a length; write a whole number up to {} in plain digits",
           row.line, printable(cell(row, column)), kLongest);
    }
    lengths.push_back(*length);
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
  const bool has_header = is_name(cell(rows[0], numeric[0]));
  return read_column(rows[0], rows.subspan(has_header ? 1 : 0), numeric[0]);
}

Lengths find_lengths(const std::string& text, const std::string& column) {
  // The separator that splits the first row most is tried first.
  std::vector<std::vector<Row>> readings;
  for (const char separator : kSeparators) readings.push_back(parse_csv(text, separator));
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

Lengths made_up_lengths() {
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
    return find_lengths(read_text(path), column);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", printable(path.native()), error.what());
  }
}

}  // namespace jitkeep::demo
