#include "analysis/read_log.h"

#include <cmath>
#include <unordered_map>

#include "support/fail.h"
#include "support/text/csv.h"
#include "support/text/text.h"

namespace jitkeep::cachectl {
namespace {

// Far above any real figure, and far from overflow.
constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 40U;
constexpr double kMostMilliseconds = 1e12;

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
  explicit LogReader(const csv::Table& table) : table_(table) {}

  std::vector<Access> read() && {
    table_.for_each_row([this](const csv::Row& row) { add(row); });
    marks_.check(table_.separator);
    if (accesses_.empty())
      fail(ErrorCode::invalid_argument, "there is no access after line {}", table_.header.line);
    // A size settles only once the program has made its signatures and scratch memory.
    std::vector<ByteCount> last_size(numbers_.size());
    for (const Access& access : accesses_) last_size[access.key] = access.size;
    for (Access& access : accesses_) access.size = last_size[access.key];
    return std::move(accesses_);
  }

 private:
  std::size_t required_column(std::string_view name) const {
    if (const auto column = table_.column(name)) return *column;
    fail(ErrorCode::invalid_argument,
         "line {} has no column {}; an access log starts with key,bytes,compile_ms",
         table_.header.line > 0 ? table_.header.line : table_.first_numbers.line, name);
  }

  void add(const csv::Row& row) {
    const auto require = [&](bool is_valid, std::size_t column, std::string_view advice) {
      if (is_valid) return;
      const std::string name = printable(table_.header.cell(column));
      if (row.cell(column).empty())
        fail(ErrorCode::invalid_argument, "line {}: {} is missing", row.line, name);
      fail(ErrorCode::invalid_argument, "line {}: {} cannot be \"{:.60}\"; {}", row.line, name,
           printable(row.cell(column)), advice);
    };
    const std::string_view key = row.cell(key_);
    const auto size = csv::parse_whole_number(row.cell(bytes_), kMostBytes);
    const auto milliseconds = csv::parse_number(row.cell(cost_));
    // A key may be called "sum" too, so a row of totals must also add up.
    if (row.is_labelled_total() && (key.empty() || !size || size == total_.value)) return;
    if (version_)
      require(row.cell(*version_) == "1", *version_, "this cachectl reads only version 1");
    require(!key.empty() && !is_rounded(key), key_,
            "a spreadsheet has rounded it, so keys may have merged");
    require(size.has_value(), bytes_, "write a whole number in plain digits, up to 1 TiB");
    require(milliseconds && *milliseconds <= kMostMilliseconds, cost_,
            "write milliseconds as a plain number, such as 30.5");
    marks_.add(row.cell(cost_), row.line);
    accesses_.push_back({.key = numbers_.try_emplace(lowercase(key), numbers_.size()).first->second,
                         .size = {*size},
                         .miss_cost = Duration(std::llround(*milliseconds * 1e6))});
    total_ += {*size};
  }

  const csv::Table& table_;
  const std::size_t key_ = required_column("key");
  const std::size_t bytes_ = required_column("bytes");
  const std::size_t cost_ = required_column("compile_ms");
  const std::optional<std::size_t> version_ = table_.column("version");
  std::unordered_map<std::string, std::uint32_t> numbers_;
  DecimalMarks marks_;
  std::vector<Access> accesses_;
  ByteCount total_;
};

}  // namespace

std::vector<Access> read_access_log(const std::filesystem::path& path) {
  std::vector<Access> accesses;
  csv::read_table(path, std::vector<std::string>{"key", "bytes", "compile_ms"},
                  [&](const csv::Table& table) { accesses = LogReader(table).read(); });
  return accesses;
}

}  // namespace jitkeep::cachectl
