#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <memory>
#include <set>

#include "cachectl/command.h"
#include "cachectl/output/table.h"
#include "cachectl/runs.h"
#include "cachectl/selection.h"
#include "cachectl/store_access.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

struct Options {
  Selection selection{Selection::Parts::match};
  bool reversed = false;
  std::string order = "used";
  std::size_t most = SIZE_MAX;
};

/// What is shown of an entry: a small part of its key.
struct Listed {
  EntryId id;
  Usage usage;
  Duration created;
  const std::string* name;
  std::string signature;

  EntrySummary summary() const {
    return {.label = {.key = {id, *name, signature, {}, {}},
                      .compile_time = usage.compile_time,
                      .created = created},
            .usage = usage};
  }

  std::array<std::string, 7> cells() const {
    return {to_short_hex(id.request),
            *name,
            format_size(usage.size),
            format_duration(usage.compile_time),
            format_count(usage.hits),
            format_age(usage.last_used),
            signature};
  }
};

using Rank = std::uint64_t (*)(const Listed&);

const std::map<std::string, Rank>& ranks() {
  static const std::map<std::string, Rank> by_name{
      {"used", [](const auto& entry) -> std::uint64_t { return entry.usage.last_used.count(); }},
      {"created", [](const auto& entry) -> std::uint64_t { return entry.created.count(); }},
      {"name", nullptr},
      {"size", [](const auto& entry) { return entry.usage.size.value; }},
      {"compile",
       [](const auto& entry) -> std::uint64_t { return entry.usage.compile_time.count(); }},
      {"hits", [](const auto& entry) { return entry.usage.hits; }},
  };
  return by_name;
}

void sort_entries(std::deque<Listed>& entries, const Options& options) {
  const Rank rank = ranks().at(options.order);
  const auto place = [rank](const Listed& entry) {
    const std::string_view name = rank == nullptr ? *entry.name : std::string_view();
    const std::string_view signature = rank == nullptr ? entry.signature : std::string_view();
    return std::tuple(name, rank == nullptr ? signature.size() : ~rank(entry), signature,
                      entry.usage.last_used, entry.id);
  };
  std::ranges::sort(entries, {}, place);
  if (options.reversed) std::ranges::reverse(entries);
}

void print_json(const std::deque<Listed>& entries) {
  write_output("{\n  \"entries\": [");
  for (const Listed& entry : entries) {
    const std::string text = json_text(to_json(entry.summary()));
    write_output(fmt::format("{}\n    {}", &entry == &entries.front() ? "" : ",",
                             fmt::join(split(text, '\n'), "\n    ")));
  }
  write_output(entries.empty() ? "]\n}\n" : "\n  ]\n}\n");
}

void print_table(const std::deque<Listed>& entries) {
  const auto header = std::to_array<std::string>(
      {"DIGEST", "NAME", "SIZE", "COMPILE", "HITS", "LAST USED", "SIGNATURE"});
  Columns columns("llrrrrl");
  columns.fit(header);
  for (const Listed& entry : entries) columns.fit(entry.cells());
  write_output(bold(columns.line(header)) + "\n");
  for (const Listed& entry : entries) write_output(columns.line(entry.cells()) + "\n");
}

Report list(const Settings& settings, const Options& options, bool as_json) {
  auto store = open_store(settings);
  std::set<std::string> names;
  std::deque<Listed> entries;  // A vector would take thrice its size as it grows.
  options.selection.for_each(store, [&](EntrySummary& entry) {
    ReadableKey& key = entry.label.key;
    entries.push_back({key.id, entry.usage, entry.label.created, &*names.insert(key.function).first,
                       std::move(key.signature)});
  });
  sort_entries(entries, options);
  const bool is_empty = entries.empty() && options.selection.is_everything();
  entries.resize(std::min(entries.size(), options.most));

  if (as_json) {
    print_json(entries);
  } else if (entries.empty()) {
    write_output("No entries.\n" + (is_empty ? getting_started(settings) : ""));
  } else {
    print_table(entries);
  }
  return {.json = {}, .text = "", .is_printed = true};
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
  return [options, &command](const Settings& settings) {
    return list(settings, *options, wants_json(command));
  };
}

}  // namespace jitkeep::cachectl
