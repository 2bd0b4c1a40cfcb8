#include "analysis/read_log.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <unordered_map>

#include "support/fail.h"
#include "support/text/csv.h"
#include "support/text/text.h"

namespace jitkeep::cachectl {
namespace {

constexpr std::size_t kMostTitleRows = 100;
// Far above any real figure, and far from overflow.
constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 40U;
constexpr double kMostMilliseconds = 1e12;

struct Header {
  csv::Row row;
  char separator;
  std::size_t key;
  std::size_t bytes;
  std::size_t cost;
  std::optional<std::size_t> version;
};

std::optional<std::size_t> column_named(std::string_view name, const csv::Row& row) {
  const std::string wanted = simplified(name);
  if (std::ranges::count(row.cells, wanted, simplified) > 1) {
    fail(ErrorCode::invalid_argument, "line {}: two columns are called {}", row.line, name);
  }
  const auto found = std::ranges::find(row.cells, wanted, simplified);
  if (found == row.cells.end()) return std::nullopt;
  return found - row.cells.begin();
}

/// Whatever stands above it is a title.
Header find_header(const std::string& text) {
  std::optional<Header> header;
  std::string problem;
  for (const char separator : csv::kSeparators) {
    std::size_t rows = 0;
    csv::for_each_row(text, separator, [&](const csv::Row& row) {
      const auto key = column_named("key", row);
      const auto bytes = column_named("bytes", row);
      const auto cost = column_named("compile_ms", row);
      if (key && bytes && cost) {
        header = {row, separator, *key, *bytes, *cost, column_named("version", row)};
      } else if ((key && bytes) || (key && cost) || (bytes && cost)) {
        problem = fmt::format("line {} has no column {}", row.line,
                              !key ? "key" : (!bytes ? "bytes" : "compile_ms"));
      } else if (problem.empty()) {
        problem = fmt::format("line {} is not the header", std::max<std::size_t>(row.line, 1));
      }
      return !header && ++rows < kMostTitleRows;
    });
    if (header) return *header;
  }
  fail(ErrorCode::invalid_argument, "{}; an access log starts with key,bytes,compile_ms",
       problem.empty() ? "it is empty" : problem);
}

/// Makes sure that no point or comma in a column's numbers stands for thousands.
class DecimalMarks {
 public:
  void add(std::string_view number, std::size_t line) {
    const std::size_t at = number.find_first_of(".,");
    if (at == std::string_view::npos) return;
    if (first_.empty()) std::tie(first_, mark_, line_) = std::tie(number, number[at], line);
    if (number[at] != mark_) {
      fail(ErrorCode::invalid_argument,
           R"(line {} has "{}" but line {} has "{}"; use one decimal mark, and none for thousands)",
           line_, first_, line, number);
    }
    may_group_ = may_group_ && number.size() - at == 4 && at <= 3 && number[0] != '0';
  }

  /// Semicolons between cells are the sign of a decimal comma.
  void check(char separator) const {
    if (mark_ != (separator == ';' ? '.' : ',') || !may_group_) return;
    fail(ErrorCode::invalid_argument,
         "line {}: \"{}\" can be read in two ways; use a decimal {}, and no mark for thousands",
         line_, first_, mark_ == ',' ? "point" : "comma");
  }

 private:
  std::string first_;
  char mark_ = 0;
  std::size_t line_ = 0;
  bool may_group_ = true;
};

/// As a spreadsheet shows a long number: 1.23457E+15.
bool is_rounded(std::string_view key) {
  return key.find('+') != std::string_view::npos && csv::parse_number(key) >= 1e11;
}

class LogReader {
 public:
  explicit LogReader(const Header& header) : header_(header) {}

  void add(const csv::Row& row) {
    if (row.is_comment() || is_total(row) || repeats_header(row)) return;
    row.check_against(header_.row);
    if (header_.version && row.cell(*header_.version) != "1") {
      refuse(row, "version", *header_.version, "this cachectl reads only version 1");
    }
    accesses_.push_back({.key = key_in(row), .size = size_in(row), .miss_cost = cost_in(row)});
    total_ += accesses_.back().size;
  }

  std::vector<Access> finish() && {
    marks_.check(header_.separator);
    if (accesses_.empty()) {
      fail(ErrorCode::invalid_argument, "there is no access after line {}", header_.row.line);
    }
    // A size settles only once the program has made its signatures and scratch memory.
    std::vector<ByteCount> last_size(numbers_.size());
    for (const Access& access : accesses_) last_size[access.key] = access.size;
    for (Access& access : accesses_) access.size = last_size[access.key];
    return std::move(accesses_);
  }

 private:
  [[noreturn]] static void refuse(const csv::Row& row, std::string_view name, std::size_t column,
                                  std::string_view advice) {
    constexpr std::size_t kLongestShown = 60;
    const std::string_view cell = row.cell(column);
    if (cell.empty()) fail(ErrorCode::invalid_argument, "line {}: {} is missing", row.line, name);
    fail(ErrorCode::invalid_argument, "line {}: {} cannot be \"{}\"; {}", row.line, name,
         printable(cell.substr(0, kLongestShown)), advice);
  }

  /// A key may be called "sum" too, so the row must also add up.
  bool is_total(const csv::Row& row) const {
    if (!row.is_called_total()) return false;
    if (row.cell(header_.key).empty()) return true;
    const std::optional<double> bytes = csv::parse_number(row.cell(header_.bytes));
    return !bytes || *bytes == static_cast<double>(total_.value);
  }

  /// As where two logs were joined.
  bool repeats_header(const csv::Row& row) const {
    return simplified(row.cell(header_.bytes)) == "bytes";
  }

  std::uint32_t key_in(const csv::Row& row) {
    const std::string_view key = row.cell(header_.key);
    if (key.empty() || is_rounded(key)) {
      refuse(row, "key", header_.key, "a spreadsheet has rounded it, so keys may have merged");
    }
    return numbers_.try_emplace(lowercase(key), numbers_.size()).first->second;
  }

  ByteCount size_in(const csv::Row& row) const {
    if (const auto size = csv::parse_whole_number(row.cell(header_.bytes), kMostBytes))
      return {*size};
    refuse(row, "bytes", header_.bytes, "write a whole number in plain digits, up to 1 TiB");
  }

  Duration cost_in(const csv::Row& row) {
    const std::optional<double> milliseconds = csv::parse_number(row.cell(header_.cost));
    if (!milliseconds || *milliseconds > kMostMilliseconds) {
      refuse(row, "compile_ms", header_.cost, "write milliseconds as a plain number, such as 30.5");
    }
    marks_.add(row.cell(header_.cost), row.line);
    return Duration(std::llround(*milliseconds * 1e6));
  }

  const Header& header_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
  DecimalMarks marks_;
  std::vector<Access> accesses_;
  ByteCount total_;
};

}  // namespace

std::vector<Access> read_access_log(const std::filesystem::path& path) {
  try {
    const std::string text = csv::read_text(path);
    const Header header = find_header(text);
    LogReader reader(header);
    csv::for_each_row(text, header.separator, [&](const csv::Row& row) {
      if (row.line > header.row.line || row.unclosed) reader.add(row);
      return true;
    });
    return std::move(reader).finish();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", printable(path.native()), error.what());
  }
}

}  // namespace jitkeep::cachectl
