#include "table.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

constexpr std::size_t kWidestColumn = 40;

std::size_t code_points(std::string_view text) {
  return std::ranges::count_if(text, starts_code_point);
}

}  // namespace

void Columns::fit(std::span<const std::string> cells) {
  for (std::size_t i = 0; i < std::min(cells.size(), widths_.size()); ++i) {
    const std::size_t width = code_points(printable(cells[i]));
    if (width <= kWidestColumn) widths_[i] = std::max(widths_[i], width);
  }
}

std::string Columns::line(std::span<const std::string> cells) const {
  std::string line;
  for (std::size_t i = 0; i < std::min(cells.size(), widths_.size()); ++i) {
    const std::string cell = printable(cells[i]);
    const std::string padding(widths_[i] - std::min(widths_[i], code_points(cell)), ' ');
    line += (alignment_[i] == 'r' ? padding + cell : cell + padding) + "  ";
  }
  line.erase(line.find_last_not_of(' ') + 1);
  return line;
}

Table::Table(std::string_view alignment, std::vector<std::string> header)
    : columns_(alignment), has_header_(true) {
  add(std::move(header));
}

void Table::add(std::vector<std::string> cells) {
  columns_.fit(cells);
  rows_.push_back(std::move(cells));
}

std::string Table::text() const {
  std::string text;
  for (const auto& row : rows_) {
    const std::string line = columns_.line(row);
    text += (has_header_ && text.empty() ? bold(line) : line) + "\n";
  }
  return text;
}

std::string abridged(std::string_view text, std::size_t width) {
  constexpr std::string_view kGap = "...";
  std::string whole = printable(text);
  const std::size_t length = code_points(whole);
  if (length <= width) return whole;
  const std::size_t tail = (width - kGap.size()) / 2;
  const std::size_t head = width - kGap.size() - tail;
  std::string kept;
  for (std::size_t point = 0; const char byte : whole) {
    if (starts_code_point(byte) && ++point == head + 1) kept += kGap;
    if (point <= head || point > length - tail) kept += byte;
  }
  return kept;
}

std::string bold(std::string_view text) {
  const char* const no_colour = secure_getenv("NO_COLOR");
  const bool plain = isatty(STDOUT_FILENO) == 0 || (no_colour != nullptr && *no_colour != '\0');
  return plain ? std::string(text) : fmt::format("\x1b[1m{}\x1b[0m", text);
}

std::string count_entries(std::uint64_t count) { return counted(count, "entry", "entries"); }

}  // namespace jitkeep::cachectl
