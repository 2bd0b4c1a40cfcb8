#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "cachectl/output/table.h"
#include "cachectl/problems.h"
#include "cachectl/store_access.h"
#include "support/fail.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

bool holds_intact(store::Connection& store, const EntryId& id) {
  const auto contents = store.ask(store::Inspect{id});
  return contents && succeeds([&] { open_artifact(contents->artifact, id); });
}

Report import_bundles(const Settings& settings, const std::vector<std::string>& files) {
  for (const std::string& file : files) open_bundle(file);  // Before anything changes.
  store::Connection store = create_store(settings);

  std::vector<EntryId> offered;
  std::size_t present = 0;
  Problems problems;
  for (const std::string& file : files) {
    problems.for_each_intact_entry(file, [&](Entry entry) {
      if (holds_intact(store, entry.artifact.id)) {
        ++present;
        return;
      }
      offered.push_back(entry.artifact.id);
      entry.label.created = unix_time();  // Or it would be the first to be evicted.
      store.put(entry.label, seal_artifact(entry.artifact), entry.ir);
    });
  }

  // Counted last, as a later one may have evicted an earlier.
  const std::size_t kept =
      std::ranges::count_if(offered, [&](const EntryId& id) { return holds_intact(store, id); });
  if (kept < offered.size()) {
    problems.add(count_entries(offered.size() - kept),
                 fmt::format("no room under the disk limit of {} (JITKEEP_DISK_LIMIT)",
                             format_size(settings.disk_limit())));
  }
  return problems.added_to(
      {.json = {{"entries", kept}, {"already_present", present}},
       .text = fmt::format(
           "Imported {} into {}{}\n", count_entries(kept), printable(settings.directory().native()),
           present > 0 ? fmt::format(", which had {} already", format_count(present)) : "")},
      "left out");
}

}  // namespace

Action define_import(CLI::App& command) {
  const auto files = std::make_shared<std::vector<std::string>>();
  command.add_option("FILE", *files, "Bundles from cachectl export")->required();
  return [files](const Settings& settings) { return import_bundles(settings, *files); };
}

}  // namespace jitkeep::cachectl
