#include "support/text/csv.h"

#include <boost/spirit/home/x3.hpp>
#include <unicode/ucnv.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>

#include "support/fail.h"
#include "support/files/file.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::csv {
namespace {

constexpr ByteCount kLargestFile = 1_GiB;
constexpr std::size_t kMostTitleRows = 100;

/// From the encoding of its byte-order mark, or else UTF-8. A byte that is invalid there becomes
/// text such as `%XE9`, so cells that differ still do.
std::string to_utf8(const Bytes& bytes) {
  const auto size = static_cast<std::int32_t>(bytes.size());
  const auto room = static_cast<std::int32_t>(std::min<std::size_t>(4 * bytes.size(), INT32_MAX));
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a string would touch every page of it.
  const auto text = std::make_unique_for_overwrite<char[]>(room);
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer from(
      ucnv_open(ucnv_detectUnicodeSignature(bytes.data(), size, nullptr, &status), &status));
  ucnv_setToUCallBack(from.getAlias(), UCNV_TO_U_CALLBACK_ESCAPE, nullptr, nullptr, nullptr,
                      &status);
  const std::size_t length =
      ucnv_toAlgorithmic(UCNV_UTF8, from.getAlias(), text.get(), room, bytes.data(), size, &status);
  if (status > U_ZERO_ERROR || std::string_view(text.get(), length).find('\0') != ByteView::npos)
    fail(ErrorCode::invalid_argument, "it is not text; unpack it, or save it as CSV in UTF-8");
  return {text.get(), length};
}

/// Every line ends in a line feed.
std::string read_text(const std::filesystem::path& path) {
  std::optional<Bytes> text = read_file(path, kLargestFile);
  if (!text && errno == EFBIG) {
    fail(ErrorCode::invalid_argument, "it is above the limit of {}; take a part of it",
         format_size(kLargestFile));
  }
  if (!text) fail_errno("read", "it");
  text = as_unix_text(to_utf8(*text));
  if (text->ends_with('\x1A')) text->pop_back();  // The end-of-file mark of DOS.
  if (!text->ends_with('\n')) *text += '\n';
  return *std::move(text);
}

/// Takes one row off the front of the text. It fails only on a quote that is never closed.
bool parse_row(std::string_view& text, char separator, std::vector<std::string>& cells) {
  namespace x3 = boost::spirit::x3;
  const auto end = x3::lit(separator) | '\n';
  const auto padding = x3::omit[*((x3::lit(' ') | '\t') - end)];
  const auto closing_quote = '"' >> padding >> &end;
  const auto letter = x3::char_ - end;
  const auto quoted =
      padding >> '"' >> *(("\"\"" >> x3::attr('"')) | (x3::char_ - closing_quote)) >> closing_quote;
  const auto cell = x3::rule<class Cell, std::string>() = quoted | (!(padding >> '"') >> *letter);
  const char* rest = text.begin();
  const bool is_whole = x3::parse(rest, text.end(), cell % separator >> '\n', cells);
  text = {rest, text.end()};
  return is_whole;
}

class RowReader {
 public:
  RowReader(std::string_view text, char separator) : text_(text), separator_(separator) {}

  /// The next row that is not empty, or null.
  const Row* next() {
    while (!text_.empty()) {
      const char* const start = text_.begin();
      row_.line = line_;
      row_.cells.clear();
      if (!parse_row(text_, separator_, row_.cells)) return nullptr;
      line_ += std::count(start, text_.begin(), '\n');
      // Files that were joined have a byte-order mark each.
      for (std::string& cell : row_.cells)
        cell = std::string(trimmed(without_byte_order_mark(cell)));
      if (!std::ranges::all_of(row_.cells, &std::string::empty)) return &row_;
    }
    return nullptr;
  }

  /// Or a stray quote would swallow the remaining rows in silence.
  void check_end() const {
    if (!text_.empty())
      fail(ErrorCode::invalid_argument, "line {}: a quote is never closed", line_);
  }

 private:
  std::string_view text_;
  char separator_;
  std::size_t line_ = 1;
  Row row_;
};

/// A number in any spelling, or what a program writes in place of one. No column is called so.
bool is_numeric(std::string_view cell) {
  constexpr std::string_view kFullWidthDigit = "\xEF\xBC";
  return (cell.find_first_of("+-0123456789.,") == 0 &&
          cell.find_first_not_of("+-0123456789.,eE ") == std::string_view::npos) ||
         cell.starts_with(kFullWidthDigit) || (cell.starts_with('#') && cell.ends_with('!')) ||
         is_one_of(simplified(cell), "nan inf infinity na null none");
}

bool has_numbers(const Row& row) { return std::ranges::any_of(row.cells, is_numeric); }

/// The rows that may be the header, after an empty one that stands for none.
std::vector<Row> first_rows(std::string_view text, char separator) {
  std::vector<Row> rows(1);
  RowReader reader(text, separator);
  while (const Row* const row = rows.size() <= kMostTitleRows ? reader.next() : nullptr)
    rows.push_back(*row);
  if (rows.size() > 1) rows[0].cells.resize(rows[1].cells.size());
  return rows;
}

/// Scores the first rows under each separator. Of equals, the first wins.
Table find_header(std::string_view text, std::span<const std::string> names) {
  Table best;
  std::tuple<std::ptrdiff_t, bool, std::ptrdiff_t, std::size_t> best_score;
  for (const char separator : {',', ';', '\t', '|'}) {
    const std::vector<Row> rows = first_rows(text, separator);
    const auto numbers = std::ranges::find_if(rows, has_numbers);
    for (auto row = rows.begin(); row != rows.end(); ++row) {
      const auto named = std::ranges::count_if(names, [&](const std::string& name) {
        return std::ranges::count(row->cells, simplified(name), simplified) > 0;
      });
      // Those numbers may have been in a title, but only names can show that.
      if (row >= numbers && named <= std::get<0>(best_score)) continue;
      if (row > numbers && has_numbers(*row)) continue;
      const auto filled = std::ranges::count(row->cells, false, &std::string::empty);
      const std::tuple score(named, numbers != rows.end(), filled, row->cells.size());
      if (score <= best_score) continue;
      best = {text, separator, *row, numbers != rows.end() ? *numbers : Row()};
      best_score = score;
    }
  }
  return best;
}

}  // namespace

std::string_view Row::cell(std::size_t column) const {
  return column < cells.size() ? cells[column] : std::string_view();
}

bool Row::is_labelled_total() const {
  return is_one_of(simplified(cells[0]), "total grandtotal sum");
}

std::optional<std::size_t> Table::column(std::string_view name) const {
  const auto count = std::ranges::count(header.cells, simplified(name), simplified);
  if (count == 0) return std::nullopt;
  if (count > 1) {
    fail(ErrorCode::invalid_argument, "line {}: {} columns are called {}", header.line, count,
         printable(name));
  }
  return std::ranges::find(header.cells, simplified(name), simplified) - header.cells.begin();
}

void Table::for_each_row(const std::function<void(const Row&)>& visit) const {
  RowReader reader(text, separator);
  while (const Row* const row = reader.next()) {
    const std::span cells = row->cells;
    if (row->line <= header.line || cells[0].starts_with("# ")) continue;
    if (header.line > 0 && std::ranges::equal(cells, header.cells, {}, simplified, simplified))
      continue;
    const std::size_t columns = std::min(cells.size(), header.cells.size());
    if (!std::ranges::all_of(cells.subspan(columns), &std::string::empty)) {
      fail(ErrorCode::invalid_argument, "line {} has {} cells, but the table has {}", row->line,
           cells.size(), counted(columns, "column"));
    }
    visit(*row);
  }
  reader.check_end();
}

void read_table(const std::filesystem::path& path, std::span<const std::string> names,
                const std::function<void(const Table&)>& use) {
  try {
    const std::string text = read_text(path);
    if (trimmed(text).empty()) fail(ErrorCode::invalid_argument, "it is empty");
    const Table table = find_header(text, names);
    if (table.header.cells.empty())
      fail(ErrorCode::invalid_argument, "its first quote is never closed");
    use(table);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", printable(path.native()), error.what());
  }
}

std::optional<double> parse_number(std::string_view text) {
  std::string plain(text);
  std::ranges::replace(plain, ',', '.');
  double number = 0;
  const char* const end = plain.data() + plain.size();
  const auto [rest, error] = std::from_chars(plain.data(), end, number);
  const bool good = error == std::errc() && rest == end && std::isfinite(number) && number >= 0;
  return good ? std::optional(number) : std::nullopt;
}

std::optional<std::uint64_t> parse_whole_number(std::string_view text, std::uint64_t most) {
  const std::size_t mark = text.find_first_of(".,");
  if (mark != std::string::npos && text.size() - mark == 4) return std::nullopt;
  const std::optional<double> number = parse_number(text);
  if (!number || *number != std::floor(*number) || *number > static_cast<double>(most)) {
    return std::nullopt;
  }
  return static_cast<std::uint64_t>(*number);
}

}  // namespace jitkeep::csv
