#include <algorithm>
#include <map>
#include <memory>

#include "command.h"
#include "runs.h"
#include "selection.h"
#include "store_access.h"
#include "support/units.h"
#include "table.h"

namespace jitkeep::cachectl {
namespace {

struct Options {
  Selection selection{Selection::Parts::match};
  bool reversed = false;
  std::string order = "used";
  std::size_t most = SIZE_MAX;
};

using Rank = std::uint64_t (*)(const EntrySummary&);

const std::map<std::string, Rank>& ranks() {
  static const std::map<std::string, Rank> by_name{
      {"used", [](const auto& entry) -> std::uint64_t { return entry.usage.last_used.count(); }},
      {"created", [](const auto& entry) -> std::uint64_t { return entry.label.created.count(); }},
      {"name", nullptr},
      {"size", [](const auto& entry) { return entry.usage.size.value; }},
      {"compile",
       [](const auto& entry) -> std::uint64_t { return entry.usage.compile_time.count(); }},
      {"hits", [](const auto& entry) { return entry.usage.hits; }},
  };
  return by_name;
}

Report list(const Settings& settings, const Options& options) {
  auto store = open_store(settings);
  std::vector<EntrySummary> entries = options.selection.from(store);
  if (options.order == "name") {
    std::ranges::stable_sort(entries, {}, [](const EntrySummary& entry) {
      const ReadableKey& key = entry.label.key;
      return std::tuple(key.function, key.signature.size(), key.signature);
    });
  } else {
    std::ranges::stable_sort(entries, std::greater(), ranks().at(options.order));
  }
  if (options.reversed) std::ranges::reverse(entries);
  const bool is_empty = entries.empty() && options.selection.is_everything();
  entries.resize(std::min(entries.size(), options.most));

  Json listed = Json::array();
  Table table("llrrrrl", {"DIGEST", "NAME", "SIZE", "COMPILE", "HITS", "LAST USED", "SIGNATURE"});
  for (const EntrySummary& entry : entries) {
    const auto& [label, usage] = entry;
    listed.push_back(to_json(entry));
    table.add({to_short_hex(label.key.id.request), label.key.function, format_size(usage.size),
               format_duration(label.compile_time), format_count(usage.hits),
               format_age(usage.last_used), label.key.signature});
  }
  return {.json = {{"entries", listed}},
          .text = entries.empty() ? "No entries.\n" + (is_empty ? first_steps(settings) : "")
                                  : table.text()};
}

}  // namespace

Action define_list(CLI::App& command) {
  const auto options = std::make_shared<Options>();
  options->selection.add_options(command);
  command
      .add_option("--sort", options->order,
                  "The highest come first, but for names; the default is used")
      ->check(CLI::IsMember(ranks()));
  command.add_flag("--reverse", options->reversed, "The other way round");
  command.add_option("--top", options->most, "Only this many")->check(CLI::NonNegativeNumber);
  return [options](const Settings& settings) { return list(settings, *options); };
}

}  // namespace jitkeep::cachectl
