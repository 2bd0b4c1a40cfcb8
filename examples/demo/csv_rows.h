#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace jitkeep::demo {

struct Row {
  std::size_t line = 0;  ///< Where it ends, from 1.
  std::vector<std::string> cells;
  bool unclosed =
      false;  ///< Stands for the rest of a file in which a quote after `line` never ends.
};

/// The file in UTF-8, without a byte order mark. It may be in UTF-16.
std::string read_text(const std::filesystem::path& path);

/// Trims the cells, and leaves out blank rows.
std::vector<Row> parse_csv(const std::string& text, char separator);

}  // namespace jitkeep::demo
