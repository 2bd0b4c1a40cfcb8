// An Explanation as text.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <span>

#include <jitkeep/explain.h>

#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

std::string headline(const Explanation::Function& function) {
  std::string line =
      fmt::format("{}: {} in {}, {} in {}", printable(function.name),
                  counted(function.variants, "variant"), format_size({function.bytes}),
                  counted(function.compiles, "compile"), format_duration(function.compile_time));
  if (function.failed_compiles > 0) line += ", " + counted(function.failed_compiles, "failure");
  if (function.loads > 0) line += ", " + counted(function.loads, "load");
  if (function.compiles_in_flight > 0)
    line += fmt::format(", {} compiling now", function.compiles_in_flight);
  return line + "\n";
}

std::string lines_of_misses(const Explanation::Function& function, std::size_t most) {
  const auto shown = std::span(function.misses).last(std::min(most, function.misses.size()));
  std::string text;
  for (const Explanation::Miss& miss : shown) {
    text += fmt::format("  {:<8} {:>8}  {}{}{}\n", miss.failed ? "failed" : name_of(miss.origin),
                        format_duration(miss.time), printable(miss.signature),
                        miss.signature.empty() ? "" : ": ", printable(miss.reason));
  }
  if (shown.size() == function.compiles + function.failed_compiles + function.loads) return text;

  std::string sums;
  for (const Explanation::Tally& tally : function.causes) {
    sums += fmt::format("  {:>7}x {:>8}  {}{}\n", format_count(tally.misses),
                        format_duration(tally.time), tally.misses > 1 ? "such as: " : "",
                        printable(tally.latest_reason));
  }
  return text.empty() ? sums : sums + "  The latest:\n" + text;
}

std::string lines_of_advice(const std::vector<Explanation::Function>& functions) {
  struct Item {
    std::string advice;
    std::vector<std::string> functions;
    std::uint64_t misses = 0;
    Duration time{};
  };
  std::vector<Item> items;
  for (const Explanation::Function& function : functions) {
    for (const Explanation::Tally& tally : function.causes) {
      if (tally.advice.empty()) continue;
      const auto same = std::ranges::find(items, tally.advice, &Item::advice);
      Item& item = same != items.end() ? *same : items.emplace_back(Item{tally.advice, {}});
      if (item.functions.size() <= 3)
        item.functions.push_back(item.functions.size() < 3 ? function.name : "...");
      item.misses += tally.misses;
      item.time += tally.time;
    }
  }
  if (items.empty()) return "Advice: none. No miss could have been avoided.\n";
  std::ranges::stable_sort(items, std::greater(), &Item::time);
  std::string text = "Advice\n";
  for (const auto& [advice, names, misses, time] : items) {
    text +=
        printable(fmt::format("  {} ({}, {}): {}", fmt::join(names, ", "),
                              counted(misses, "miss", "misses"), format_duration(time), advice)) +
        "\n";
  }
  return text;
}

}  // namespace

std::string_view name_of(Cause cause) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"first_call", "type",    "shape",  "layout",   "static_argument", "code",    "capture",
       "key",        "salt",    "header", "compiler", "target",          "evicted", "idle",
       "too_large",  "cleared", "lost",   "stored",   "hash_seed",       "callback"});
  static_assert(kNames.size() == static_cast<std::size_t>(Cause::callback) + 1);
  const auto position = static_cast<std::size_t>(cause);
  return position < kNames.size() ? kNames.at(position) : "unknown";
}

std::string Explanation::text(std::size_t misses_for_each_function) const {
  if (functions.empty()) return "Nothing has missed yet.\n";
  std::string text;
  for (const Function& function : functions)
    text += headline(function) + lines_of_misses(function, misses_for_each_function) + "\n";
  return text + lines_of_advice(functions);
}

}  // namespace jitkeep
