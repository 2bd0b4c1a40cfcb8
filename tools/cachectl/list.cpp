
#include <algorithm>
#include <map>
#include <memory>

#include "command.h"
#include "store_access.h"
#include "support/units.h"
#include "table.h"

namespace jitkeep::cachectl {
namespace {

struct Options {
  std::string name;
  std::string order = "used";
  std::size_t most = SIZE_MAX;
};

using Rank = std::uint64_t (*)(const EntrySummary&);

const std::map<std::string, Rank>& ranks() {
  static const std::map<std::string, Rank> by_name{
      {"used", [](const auto& entry) -> std::uint64_t { return entry.usage.last_used.count(); }},
      {"size", [](const auto& entry) { return entry.usage.size.value; }},
      {"compile",
       [](const auto& entry) -> std::uint64_t { return entry.usage.compile_time.count(); }},
      {"hits", [](const auto& entry) { return entry.usage.hits; }},
  };
  return by_name;
}

Report list(const Settings& settings, const Options& options) {
  std::vector<EntrySummary> entries;
  if (auto store = open_store(settings)) {
    entries = read_entries(*store, [&](const ReadableKey& key) {
      return key.function.find(options.name) != std::string::npos;
    });
  }
  std::ranges::stable_sort(entries, std::greater(), ranks().at(options.order));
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
  return {.json = {{"entries", listed}}, .text = entries.empty() ? "No entries.\n" : table.text()};
}

}  // namespace

Action define_list(CLI::App& command) {
  const auto options = std::make_shared<Options>();
  command.add_option("--name", options->name, "Only functions whose name contains this");
  command.add_option("--sort", options->order, "The highest come first; the default is used")
      ->check(CLI::IsMember(ranks()));
  command.add_option("--top", options->most, "Only this many")->check(CLI::NonNegativeNumber);
  return [options](const Settings& settings) { return list(settings, *options); };
}

}  // namespace jitkeep::cachectl
