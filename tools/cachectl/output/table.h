#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace jitkeep::cachectl {

/// Aligns cells for people, and makes them safe for a terminal. It keeps no rows.
class Columns {
 public:
  /// One letter for each column: `l` aligns it left, `r` right.
  explicit Columns(std::string_view alignment) : alignment_(alignment), widths_(alignment.size()) {}

  /// A very long cell widens no column, and shifts only its own row.
  void fit(std::span<const std::string> cells);
  std::string line(std::span<const std::string> cells) const;

 private:
  std::string alignment_;
  std::vector<std::size_t> widths_;
};

/// Rows in Columns.
class Table {
 public:
  explicit Table(std::string_view alignment) : columns_(alignment) {}

  /// The header is bold on a terminal.
  Table(std::string_view alignment, std::vector<std::string> header);

  void add(std::vector<std::string> cells);
  std::size_t rows() const { return rows_.size(); }  ///< With the header.
  std::string text() const;

 private:
  Columns columns_;
  bool has_header_ = false;
  std::vector<std::vector<std::string>> rows_;
};

inline bool starts_code_point(unsigned char byte) { return (byte & 0xC0U) != 0x80U; }

/// Printable, with "..." for as much of its middle as keeps it to that many code points.
std::string abridged(std::string_view text, std::size_t width);

/// Bold on a terminal, unless NO_COLOR is set.
std::string bold(std::string_view text);

/// "1 entry", "2,339 entries"
std::string count_entries(std::uint64_t count);

}  // namespace jitkeep::cachectl
