#include "plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "support/text/text.h"

namespace jitkeep::cachectl {
namespace {

// The frame of a plot within its picture of 520 by 230.
constexpr double kLeft = 70;
constexpr double kRight = 490;
constexpr double kTop = 10;
constexpr double kBottom = 205;

/// Okabe and Ito's, which people with any colour vision can tell apart.
constexpr auto kColours = std::to_array<std::string_view>(
    {"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"});

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --faint: #8884; --soft: #808080; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 1.5em auto; padding: 0 1em; }
h1 { margin: 0; } h1 + p { margin-top: 0; color: var(--soft); }
h2 { font-size: 1.2em; border-bottom: 1px solid var(--faint); margin-top: 1.4em; overflow-wrap: anywhere; }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr)); gap: 1.2em 2em; }
figure { margin: 0; } figcaption { font-weight: 600; margin-bottom: .3em; }
svg { width: 100%; } svg text { font-size: 12px; fill: var(--soft); } svg line { stroke: var(--faint); }
polyline { fill: none; stroke-width: 2; stroke-linejoin: round; }
.legend span { margin-right: 1em; font-size: .9em; display: inline-block; }
.legend i { display: inline-block; width: 1.2em; height: 3px; margin: 0 .3em .25em 0; }
.bars { display: grid; grid-template-columns: fit-content(40%) 1fr auto; gap: .3em .8em; align-items: center; }
.bars span { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.bars i { display: block; height: 1em; border-radius: 2px; }
table { border-collapse: collapse; width: 100%; margin-top: 1em; }
th, td { padding: .3em .6em; border-bottom: 1px solid var(--faint); vertical-align: top; }
.l { text-align: left; overflow-wrap: anywhere; min-width: 7em; } .r { text-align: right; white-space: nowrap; }
)";

/// Maps values to positions, between round ticks.
class Scale {
 public:
  Scale(const Axis& axis, double least, double most) : axis_(axis) {
    most = most > 0 ? most : 1;
    if (axis.is_logarithmic) {
      const double low = std::floor(std::log2(std::clamp(least, 1.0, std::max(most, 1.0))));
      const double octaves = std::max(std::ceil(std::log2(most)) - low, 1.0);
      add_ticks(low, std::ceil(octaves / 6), octaves);
      return;
    }
    const double base = axis.is_binary ? 2 : 10;
    double step = std::pow(base, std::floor(std::log(most / 4) / std::log(base)));
    for (const double factor : {2.0, axis.is_binary ? 2.0 : 2.5, 2.0})
      step *= most / step > 5 ? factor : 1;
    add_ticks(0, step, most);
  }

  const std::vector<double>& ticks() const { return ticks_; }
  std::string text(double tick) const { return tick == 0 ? "0" : html_escaped(axis_.format(tick)); }

  double position(double value, double from, double to) const {
    const auto measure = [&](double at) {
      return axis_.is_logarithmic ? std::log2(std::max(at, 1.0)) : at;
    };
    const double low = measure(ticks_.front());
    return from + (to - from) *
                      std::clamp((measure(value) - low) / (measure(ticks_.back()) - low), 0.0, 1.1);
  }

 private:
  void add_ticks(double first, double step, double span) {
    for (int i = 0; i <= std::ceil(span / step); ++i)
      ticks_.push_back(axis_.is_logarithmic ? std::exp2(first + i * step) : first + i * step);
  }

  const Axis& axis_;
  std::vector<double> ticks_;
};

std::string figure(std::string_view title, std::string_view content) {
  return fmt::format("<figure><figcaption>{}</figcaption>{}</figure>\n", html_escaped(title),
                     content);
}

}  // namespace

std::string html_escaped(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '&': safe += "&amp;"; break;
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '"': safe += "&quot;"; break;
      case '\'': safe += "&#39;"; break;
      default: safe += letter;
    }
  }
  return safe;
}

std::string line_plot(std::string_view title, const Axis& x, const Axis& y,
                      std::span<const Line> lines) {
  double least_x = std::numeric_limits<double>::max();
  double most_x = 0;
  double most_y = 0;
  for (const bool bounds : {false, true}) {
    const double ceiling = bounds ? 4 * most_y : std::numeric_limits<double>::max();
    for (const Line& line : lines) {
      for (const auto& [across, up] : line.points) {
        least_x = std::min(least_x, across);
        most_x = std::max(most_x, across);
        if (line.is_bound == bounds && up <= ceiling) most_y = std::max(most_y, up);
      }
    }
  }
  const Scale horizontal(x, least_x, most_x);
  const Scale vertical(y, 0, most_y);

  std::string svg;
  for (const double tick : vertical.ticks()) {
    svg += fmt::format(
        R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/><text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4}</text>)",
        kLeft, kRight, vertical.position(tick, kBottom, kTop), kLeft - 6, vertical.text(tick));
  }
  for (const double tick : horizontal.ticks()) {
    svg +=
        fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)",
                    horizontal.position(tick, kLeft, kRight), kBottom + 18, horizontal.text(tick));
  }
  std::string legend;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string_view colour =
        lines[i].is_bound ? "#808080" : kColours.at(i % kColours.size());
    std::string points;
    for (const auto& [across, up] : lines[i].points) {
      points += fmt::format("{:.1f},{:.1f} ", horizontal.position(across, kLeft, kRight),
                            vertical.position(up, kBottom, kTop));
    }
    svg += fmt::format(R"(<polyline points="{}" stroke="{}" stroke-dasharray="{}"/>)", points,
                       colour, lines[i].is_bound ? "6 4" : "none");
    legend += fmt::format(R"(<span><i style="background:{}"></i>{}</span>)", colour,
                          html_escaped(lines[i].name));
  }
  return figure(
      title,
      fmt::format(
          R"(<svg viewBox="0 0 520 230" role="img" aria-label="{}">{}</svg><div class="legend">{}</div>)",
          html_escaped(title), svg, legend));
}

std::string bar_plot(std::string_view title, std::span<const Bar> bars) {
  double longest = std::numeric_limits<double>::min();
  for (const Bar& bar : bars) longest = std::max(longest, bar.length);
  std::string rows;
  for (const Bar& bar : bars) {
    rows += fmt::format(
        R"(<span>{}</span><i style="width:{:.1f}%;background:{}"></i><span class="r">{}</span>)",
        html_escaped(bar.name), 100 * (bar.length / longest), kColours[0], html_escaped(bar.label));
  }
  return figure(title, R"(<div class="bars">)" + rows + "</div>");
}

std::string html_table(std::string_view alignment, std::span<const std::vector<std::string>> rows) {
  std::string html = "<table>";
  for (const std::vector<std::string>& row : rows) {
    html += "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i)
      html += fmt::format(R"(<{0} class="{1}">{2}</{0}>)", &row == rows.data() ? "th" : "td",
                          alignment[i], html_escaped(row[i]));
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

std::string html_page(std::string_view title, std::string_view body) {
  return fmt::format(R"({0}<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{1}</title><style>{2}</style></head>
<body><h1>{1}</h1>
{3}</body></html>
)",
                     kStartOfPage, html_escaped(title), kStyle, body);
}

}  // namespace jitkeep::cachectl
