#include "support/text/csv.h"

#include <csv.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <utility>

#include "support/fail.h"
#include "support/files/file.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::csv {
namespace {

std::string from_utf16(Bytes bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) fail_errno("read", "UTF-16");
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) fail(ErrorCode::invalid_argument, "it is not valid UTF-16");
  text.resize(text.size() - out_left);
  return text;
}

/// libcsv's parser, which hands over rows without calling code that may throw.
class Parser {
 public:
  explicit Parser(char separator) {
    csv_init(&parser_, 0);
    csv_set_delim(&parser_, separator);
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() { csv_free(&parser_); }

  /// Gives the row that this line ends, if any.
  const Row* read_line(std::string_view line) {
    start_row();
    ++row_.line;
    csv_parse(&parser_, line.data(), line.size(), add_cell, end_row, this);
    return filled_row();
  }

  /// Gives a last row that has no line end.
  const Row* finish() {
    start_row();
    // Otherwise a quote that is never closed would swallow the remaining rows in silence.
    csv_set_opts(&parser_, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&parser_, add_cell, end_row, this) == 0) return filled_row();
    row_ = {.line = last_whole_line_, .cells = {""}, .unclosed = true};
    return &row_;
  }

 private:
  static void add_cell(void* data, std::size_t size, void* self) {
    const std::string_view cell(static_cast<const char*>(data), size);
    static_cast<Parser*>(self)->row_.cells.emplace_back(trimmed(cell));
  }

  static void end_row(int /*ending*/, void* self) { static_cast<Parser*>(self)->ended_ = true; }

  void start_row() {
    if (std::exchange(ended_, false)) row_.cells.clear();
  }

  const Row* filled_row() {
    if (!ended_ || std::ranges::all_of(row_.cells, &std::string::empty)) return nullptr;
    last_whole_line_ = row_.line;
    return &row_;
  }

  csv_parser parser_{};
  Row row_;
  bool ended_ = false;
  std::size_t last_whole_line_ = 0;
};

}  // namespace

std::string_view Row::cell(std::size_t column) const {
  return column < cells.size() ? cells[column] : std::string_view();
}

bool Row::is_called_total() const {
  return is_one_of(simplified(cells[0]), "total grandtotal sum");
}

void Row::check_against(const Row& header) const {
  if (unclosed) fail(ErrorCode::invalid_argument, "a quote after line {} is never closed", line);
  const std::size_t width =
      cells.rend() - std::ranges::find_if_not(cells.rbegin(), cells.rend(), &std::string::empty);
  if (width > header.cells.size()) {
    fail(ErrorCode::invalid_argument, "line {} has {} cells, but line {} has {}", line, width,
         header.line, header.cells.size());
  }
}

std::string read_text(const std::filesystem::path& path) {
  std::optional<Bytes> bytes = read_file(path, kLargestFile);
  if (!bytes && errno == EFBIG) {
    fail(ErrorCode::invalid_argument, "it is above the limit of {}; take a part of it",
         format_size(kLargestFile));
  }
  if (!bytes) fail_errno("read", "it");
  if (bytes->starts_with("\xFF\xFE") || bytes->starts_with("\xFE\xFF")) bytes = from_utf16(*bytes);
  *bytes = std::string(without_byte_order_mark(*bytes));
  if (bytes->ends_with('\x1A')) bytes->pop_back();  // The end-of-file mark of DOS.
  if (bytes->find('\0') != Bytes::npos) {
    fail(ErrorCode::invalid_argument, "it is not text; unpack it, or save it as CSV in UTF-8");
  }
  return *std::move(bytes);
}

void for_each_row(const std::string& text, char separator,
                  const std::function<bool(const Row&)>& visit) {
  Parser parser(separator);
  // A line at a time, so that each row knows where it is.
  for (std::size_t start = 0; start < text.size();) {
    std::size_t end = std::min(text.find_first_of("\r\n", start), text.size() - 1) + 1;
    if (text[end - 1] == '\r' && text[end] == '\n') ++end;
    const Row* const row = parser.read_line({&text[start], end - start});
    if (row != nullptr && !visit(*row)) return;
    start = end;
  }
  if (const Row* const row = parser.finish()) visit(*row);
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
