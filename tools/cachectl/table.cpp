#include "table.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "support/text.h"
#include "support/units.h"

namespace jitkeep::cachectl {
namespace {

std::size_t code_points(std::string_view text) {
  return std::ranges::count_if(text, starts_code_point);
}

}  // namespace

Table::Table(std::string_view alignment, std::vector<std::string> header)
    : alignment_(alignment), has_header_(true) {
  add(std::move(header));
}

void Table::add(std::vector<std::string> cells) {
  cells.resize(alignment_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::text() const {
  std::vector<std::size_t> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], code_points(row[i]));
  }

  std::string text;
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - code_points(row[i]), ' ');
      line += (alignment_[i] == 'r' ? padding + row[i] : row[i] + padding) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += (has_header_ && text.empty() ? emphasised(line) : line) + "\n";
  }
  return text;
}

std::string emphasised(std::string_view text) {
  const char* const no_colour = secure_getenv("NO_COLOR");
  const bool plain = isatty(STDOUT_FILENO) == 0 || (no_colour != nullptr && *no_colour != '\0');
  return plain ? std::string(text) : fmt::format("\x1b[1m{}\x1b[0m", text);
}

std::string count_entries(std::uint64_t count) { return counted(count, "entry", "entries"); }

}  // namespace jitkeep::cachectl
