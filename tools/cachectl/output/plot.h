// Pieces of an HTML page, with no script and nothing to fetch. All text is escaped here.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace jitkeep::cachectl {

std::string html_escaped(std::string_view text);

struct Axis {
  std::string (*format)(double value);
  bool is_binary = false;  ///< Its ticks are round in powers of two.
  bool is_logarithmic = false;
};

struct Line {
  std::string name;
  std::vector<std::pair<double, double>> points{};
  bool is_bound = false;  ///< Dashed, and left out where it would dwarf the others.
};

std::string line_plot(std::string_view title, const Axis& x, const Axis& y,
                      std::span<const Line> lines);

struct Bar {
  std::string name;
  double length = 0;
  std::string label;
};

std::string bar_plot(std::string_view title, std::span<const Bar> bars);

/// The first row is the header. `alignment` is as for a Table.
std::string html_table(std::string_view alignment, std::span<const std::vector<std::string>> rows);

/// How each of our pages starts.
inline constexpr std::string_view kStartOfPage = "<!DOCTYPE html>\n<!-- cachectl report -->\n";

/// `body` is HTML already.
std::string html_page(std::string_view title, std::string_view body);

}  // namespace jitkeep::cachectl
