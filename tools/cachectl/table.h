#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jitkeep::cachectl {

/// Aligned columns for people. Cells are made safe for a terminal.
class Table {
 public:
  /// One letter for each column: `l` aligns it left, `r` right.
  explicit Table(std::string_view alignment) : alignment_(alignment) {}

  /// The header is bold on a terminal.
  Table(std::string_view alignment, std::vector<std::string> header);

  void add(std::vector<std::string> cells);
  std::string text() const;

 private:
  std::string alignment_;
  bool has_header_ = false;
  std::vector<std::vector<std::string>> rows_;
};

inline bool starts_code_point(unsigned char byte) { return (byte & 0xC0U) != 0x80U; }

/// Bold on a terminal, unless NO_COLOR is set.
std::string emphasised(std::string_view text);

/// "1 entry", "2,339 entries"
std::string count_entries(std::uint64_t count);

}  // namespace jitkeep::cachectl
