#include "lengths.h"

#include <fmt/ranges.h>

#include <cmath>
#include <random>

#include "support/fail.h"
#include "support/text/csv.h"
#include "support/text/text.h"

namespace jitkeep::demo {
namespace {

constexpr std::uint64_t kLongest = 1'000'000;

std::size_t column_of_lengths(const csv::Table& table, std::span<const std::string> names,
                              bool may_guess) {
  for (const std::string& name : names) {
    if (const auto column = table.column(name)) return *column;
  }
  std::vector<std::size_t> numeric;
  for (std::size_t column = 0; column < table.header.cells.size(); ++column) {
    // A column with no name is an index, or its first length is missing.
    if (table.header.line > 0 && table.header.cells[column].empty()) continue;
    if (table.header.cells.size() == 1 ||
        csv::parse_whole_number(table.first_numbers.cell(column), kLongest))
      numeric.push_back(column);
  }
  if (may_guess && numeric.size() == 1) return numeric[0];
  fail(ErrorCode::invalid_argument, "{}; {}",
       may_guess ? "it is not clear which column holds the lengths"
                 : "it has no column " + printable(names[0]),
       table.header.line == 0 ? "give it a header"
                              : printable(fmt::format("with --column, choose one of: {}",
                                                      fmt::join(table.header.cells, ", "))));
}

Lengths read_column(const csv::Table& table, std::size_t column) {
  Lengths lengths;
  table.for_each_row([&](const csv::Row& row) {
    if (row.is_labelled_total()) return;
    const auto length = csv::parse_whole_number(row.cell(column), kLongest);
    if (!length) {
      fail(ErrorCode::invalid_argument,
           "line {}: \"{:.60}\" is not a length; write a whole number up to {} in plain digits",
           row.line, printable(row.cell(column)), kLongest);
    }
    lengths.push_back(static_cast<std::int64_t>(*length));
  });
  if (lengths.empty()) fail(ErrorCode::invalid_argument, "it has no rows of data");
  return lengths;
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
  const std::vector<std::string> usual{"ContextTokens", "length", "n"};
  const std::vector<std::string> names = column.empty() ? usual : std::vector{column};
  Lengths lengths;
  csv::read_table(path, names, [&](const csv::Table& table) {
    lengths = read_column(table, column_of_lengths(table, names, column.empty()));
  });
  return lengths;
}

}  // namespace jitkeep::demo
