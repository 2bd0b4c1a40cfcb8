#include <fmt/format.h>

#include <memory>
#include <span>

#include "cachectl/output/progress_bar.h"
#include "cachectl/output/table.h"
#include "cachectl/selection.h"
#include "cachectl/store_access.h"
#include "support/system/machine.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

constexpr std::size_t kErasedAtOnce = 1000;
constexpr std::size_t kCompactionSteps = 112;  ///< About so many, in a large store.

struct PruneOptions {
  Selection selection;
  std::optional<std::string> size;
  std::optional<std::string> limit;
  bool dry_run = false;
};

ByteCount size_in(const char* option, const std::string& text, const Settings& settings) {
  const auto size =
      parse_size(unquoted(text), [&] { return filesystem_size(settings.directory()); });
  if (size && !lacks_unit(unquoted(text), kSmallestDiskLimit.value)) return *size;
  refuse_value(option, text, "with a unit, like 500MB or 1GiB");
}

std::optional<ByteCount> size_to_reach(const Settings& settings, const PruneOptions& options) {
  if (!options.size && options.selection.is_everything()) {
    throw CLI::ValidationError(
        "say what to prune, with a digest, --older-than, --name, --max-size or --limit; "
        "cachectl clear removes everything");
  }
  if (!options.size) return std::nullopt;
  return size_in("--max-size", *options.size, settings);
}

/// Gives the totals afterwards.
store::DiskTotals erase_and_compact(store::Connection& store,
                                    std::span<const EntrySummary> entries) {
  ProgressBar progress("Pruning");
  const std::size_t total = entries.size();
  while (!entries.empty()) {
    progress.show(total - entries.size(), 2 * total);
    store::Erase request;
    for (; !entries.empty() && request.ids.size() < kErasedAtOnce; entries = entries.subspan(1)) {
      request.ids.push_back(entries.front().label.key.id);
    }
    store.ask(std::move(request));
  }
  for (store::Compact::Reply step = 0; step; step = store.ask(store::Compact{*step}))
    progress.show(kCompactionSteps + *step, 2 * kCompactionSteps);
  return store.ask(store::GetTotals());
}

/// How many of the first must go to free so much.
std::size_t enough_for(std::span<const EntrySummary> entries, ByteCount excess) {
  std::size_t count = 0;
  for (; count < entries.size() && excess > ByteCount{}; ++count)
    excess -= entries[count].usage.size;
  return count;
}

Report pruned(const Settings& settings, std::size_t removed, ByteCount bytes,
              const store::DiskTotals& after, bool dry_run) {
  return {.json = {{"removed", {{"entries", removed}, {"bytes", bytes.value}}},
                   {"disk", {{"entries", after.entries}, {"bytes", after.disk_bytes.value}}},
                   {"dry_run", dry_run}},
          .text = fmt::format("{} {} ({}) from {}, which has {} in {}\n",
                              dry_run ? "Would remove" : "Removed", count_entries(removed),
                              format_size(bytes), printable(settings.directory().native()),
                              count_entries(after.entries), format_size(after.disk_bytes))};
}

Report prune(const Settings& settings, const PruneOptions& options) {
  const std::optional<ByteCount> size = size_to_reach(settings, options);
  auto store = open_store(settings);
  const std::vector<EntrySummary> chosen = options.selection.from(store);
  const store::DiskTotals before = ask(store, store::GetTotals());

  std::size_t removed = size ? enough_for(chosen, before.entry_bytes - *size) : chosen.size();
  store::DiskTotals after = before;
  if (store && !options.dry_run) {
    after = erase_and_compact(*store, std::span(chosen).first(removed));
    // The files take more than the entries add up to.
    while (size && after.disk_bytes > *size && removed < chosen.size()) {
      const auto rest = std::span(chosen).subspan(removed);
      const std::size_t more = enough_for(rest, after.disk_bytes - *size + 4_KiB);
      after = erase_and_compact(*store, rest.first(more));
      removed += more;
    }
  }

  ByteCount bytes;
  for (const EntrySummary& entry : std::span(chosen).first(removed)) bytes += entry.usage.size;
  return pruned(settings, removed, bytes, after, options.dry_run);
}

Report set_limit(const Settings& settings, const PruneOptions& options) {
  if (options.size || options.dry_run || !options.selection.is_everything())
    throw CLI::ValidationError("give --limit alone");
  const ByteCount limit = size_in("--limit", *options.limit, settings);
  if (limit < kSmallestDiskLimit) throw CLI::ValidationError("--limit must be at least 1MiB");
  auto store = open_store(settings);
  if (!store) return pruned(settings, 0, {}, {}, /*dry_run=*/false);
  const store::DiskTotals before = store->ask(store::GetTotals());
  // First in steps, which a large store needs, and which work on a full disk.
  if (before.disk_bytes > limit)
    prune(settings, {.selection = Selection(), .size = options.limit, .limit = {}});
  store->ask(store::SetLimit{limit});
  const store::DiskTotals after = store->ask(store::GetTotals());
  return pruned(settings, before.entries - std::min(before.entries, after.entries),
                before.entry_bytes - after.entry_bytes, after, /*dry_run=*/false);
}

}  // namespace

Action define_prune(CLI::App& command) {
  const auto options = std::make_shared<PruneOptions>();
  options->selection.add_options(command);
  command
      .add_option("--max-size", options->size,
                  "Remove the least recently used until the files take no more")
      ->type_name("SIZE");
  command
      .add_option("--limit", options->limit,
                  "Evict down to a smaller disk limit, which programs can then keep to")
      ->type_name("SIZE");
  command.add_flag("--dry-run", options->dry_run, "Only say what would go");
  return [options](const Settings& settings) {
    return options->limit ? set_limit(settings, *options) : prune(settings, *options);
  };
}

}  // namespace jitkeep::cachectl
