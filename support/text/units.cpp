#include "support/text/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "support/text/text.h"

namespace jitkeep {
namespace {

constexpr std::uint64_t kLargestNumber = std::numeric_limits<std::uint64_t>::max();

constexpr std::size_t kLongestQuantity = 100;

struct Quantity {
  double number = 0;
  std::string unit;
};

bool means_unlimited(std::string_view text) {
  return is_one_of(text, "unlimited max") || (means_off(text) && trimmed(text) != "0");
}

std::optional<Quantity> parse_quantity(std::string_view text) {
  text = trimmed(text);
  if (text.size() > kLongestQuantity) return std::nullopt;
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number) || std::signbit(number)) return std::nullopt;
  return Quantity{number, lowercase(trimmed({rest, text.end()}))};
}

std::optional<double> bytes_per(std::string_view unit) {
  if (unit.empty() || unit == "b" || unit == "byte" || unit == "bytes") return 1;
  const std::size_t position = std::string_view("kmgtp").find(unit[0]);
  if (position == std::string_view::npos) return std::nullopt;
  const auto power = static_cast<double>(position + 1);
  const std::string_view suffix = unit.substr(1);
  if (suffix == "b") return std::pow(1000, power);
  if (suffix.empty() || suffix == "i" || suffix == "ib") return std::pow(1024, power);
  return std::nullopt;
}

std::optional<double> seconds_per(std::string_view unit) {
  static constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>({
      {"us", 1e-6},
      {"ms", 1e-3},
      {"s sec secs second seconds", 1},
      {"m min mins minute minutes", 60},
      {"h hr hrs hour hours", 3600},
      {"d day days", 86400},
      {"w week weeks", 7 * 86400},
  });
  for (const auto& [names, seconds] : kUnits) {
    if (is_one_of(unit, names)) return seconds;
  }
  return std::nullopt;
}

/// Three significant digits, and no decimals on a whole number.
std::string with_unit(double number, std::string_view unit) {
  int decimals = number >= 9.995 ? 1 : 2;
  if (number >= 99.95 || number == std::floor(number)) decimals = 0;
  return fmt::format("{:.{}f} {}", number, decimals, unit);
}

}  // namespace

bool means_off(std::string_view text) {
  return is_one_of(text, "off false no n none null nil never disable disabled 0");
}

bool lacks_unit(std::string_view text, std::uint64_t least) {
  const std::optional<Quantity> quantity = parse_quantity(text);
  return quantity && quantity->unit.empty() && quantity->number > 0 &&
         quantity->number < static_cast<double>(least);
}

std::optional<ByteCount> parse_size(std::string_view text,
                                    const std::function<ByteCount()>& whole) {
  if (means_unlimited(text)) return ByteCount::unlimited();
  const auto quantity = parse_quantity(text);
  if (!quantity) return std::nullopt;

  double bytes = 0;
  if (quantity->unit == "%") {
    if (quantity->number > 100) return std::nullopt;
    bytes = static_cast<double>(whole().value) * quantity->number / 100;
  } else {
    const auto scale = bytes_per(quantity->unit);
    // "0.5" is a fraction of something, or a size whose unit was forgotten.
    if (!scale || (*scale == 1 && quantity->number != std::floor(quantity->number))) {
      return std::nullopt;
    }
    bytes = std::round(quantity->number * *scale);
  }
  if (bytes >= static_cast<double>(kLargestNumber)) return std::nullopt;
  return ByteCount{static_cast<std::uint64_t>(bytes)};
}

std::optional<std::uint64_t> parse_count(std::string_view text) {
  if (means_unlimited(text)) return kLargestNumber;
  text = trimmed(text);
  std::uint64_t count = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || rest != text.end()) return std::nullopt;
  return count;
}

std::optional<Duration> parse_duration(std::string_view text) {
  if (means_unlimited(text)) return kForever;
  std::optional<Quantity> part = parse_quantity(text);
  std::chrono::duration<double> total{};
  for (double last_scale = HUGE_VAL; part;) {
    const std::string_view rest = part->unit;
    const std::size_t next = std::min(rest.find_first_of("0123456789."), rest.size());
    const bool is_bare = rest.empty() && last_scale == HUGE_VAL;
    const auto scale = is_bare ? 1 : seconds_per(trimmed(rest.substr(0, next)));
    if (!scale || *scale >= last_scale) break;
    last_scale = *scale;
    total += std::chrono::duration<double>(part->number * *scale);
    if (next == rest.size())
      return total >= kForever ? kForever : std::chrono::round<Duration>(total);
    part = parse_quantity(rest.substr(next));
  }
  return std::nullopt;
}

std::optional<Duration> parse_age(std::string_view text) {
  const std::optional<Quantity> quantity = parse_quantity(text);
  const bool may_be_months = quantity && quantity->unit == "m" && trimmed(text).ends_with('M');
  return may_be_months || lacks_unit(text, 1000) ? std::nullopt : parse_duration(text);
}

std::optional<bool> parse_switch(std::string_view text) {
  if (is_one_of(text, "on true yes y enable enabled 1")) return true;
  return means_off(text) ? std::optional(false) : std::nullopt;
}

std::string format_size(ByteCount size) {
  if (size == ByteCount::unlimited()) return "unlimited";
  auto number = static_cast<double>(size.value);
  for (const std::string_view unit : {"B", "KiB", "MiB", "GiB"}) {
    if (number < 1023.5) return with_unit(number, unit);
    number /= 1024;
  }
  return with_unit(number, "TiB");
}

std::string format_count(std::uint64_t count) {
  if (count == kLargestNumber) return "unlimited";
  return fmt::format("{}", fmt::group_digits(count));
}

std::string counted(std::uint64_t count, std::string_view noun, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", noun);
  return format_count(count) + " " +
         (plural.empty() ? std::string(noun) + "s" : std::string(plural));
}

std::string format_duration(Duration duration) {
  if (duration >= kForever) return "unlimited";
  const double seconds = std::chrono::duration<double>(duration).count();
  if (seconds < 1e-3) return with_unit(seconds * 1e6, "us");
  if (seconds < 1) return with_unit(seconds * 1e3, "ms");
  if (seconds < 120) return with_unit(seconds, "s");
  if (seconds < 7200) return with_unit(seconds / 60, "min");
  if (seconds < 172800) return with_unit(seconds / 3600, "h");
  return with_unit(seconds / 86400, "days");
}

}  // namespace jitkeep
