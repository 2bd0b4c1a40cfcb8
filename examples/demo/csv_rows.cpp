#include "csv_rows.h"

#include <csv.h>
#include <iconv.h>

#include <algorithm>
#include <utility>

#include "support/fail.h"
#include "support/file.h"
#include "support/text.h"

namespace jitkeep::demo {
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

struct Collector {
  std::vector<Row> rows;
  Row row;

  static void add_cell(void* data, std::size_t size, void* self) {
    const std::string_view cell(static_cast<const char*>(data), size);
    static_cast<Collector*>(self)->row.cells.emplace_back(trimmed(cell));
  }

  static void end_row(int /*ending*/, void* self) {
    auto& [rows, row] = *static_cast<Collector*>(self);
    if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(row);
    row.cells.clear();
  }
};

}  // namespace

std::string read_text(const std::filesystem::path& path) {
  std::optional<Bytes> bytes = read_file(path);
  if (!bytes) fail_errno("read", "it");
  if (bytes->starts_with("\xFF\xFE") || bytes->starts_with("\xFE\xFF")) bytes = from_utf16(*bytes);
  *bytes = std::string(without_byte_order_mark(*bytes));
  if (bytes->ends_with('\x1A')) bytes->pop_back();  // The end-of-file mark of DOS.
  if (bytes->find('\0') != Bytes::npos) {
    fail(ErrorCode::invalid_argument, "it is not text; unpack it, or save it as CSV in UTF-8");
  }
  return *std::move(bytes);
}

std::vector<Row> parse_csv(const std::string& text, char separator) {
  csv_parser parser{};
  csv_init(&parser, 0);
  csv_set_delim(&parser, separator);
  Collector collector;
  // A line at a time, so that each row knows where it is.
  for (std::size_t start = 0; start < text.size();) {
    std::size_t end = std::min(text.find_first_of("\r\n", start), text.size() - 1) + 1;
    if (text[end - 1] == '\r' && text[end] == '\n') ++end;
    ++collector.row.line;
    csv_parse(&parser, &text[start], end - start, Collector::add_cell, Collector::end_row,
              &collector);
    start = end;
  }
  // Otherwise a quote that is never closed would swallow the remaining rows in silence.
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const bool whole = csv_fini(&parser, Collector::add_cell, Collector::end_row, &collector) == 0;
  csv_free(&parser);
  if (!whole) {
    const std::size_t last_good = collector.rows.empty() ? 0 : collector.rows.back().line;
    collector.rows.push_back({.line = last_good, .cells = {""}, .unclosed = true});
  }
  return std::move(collector.rows);
}

}  // namespace jitkeep::demo
