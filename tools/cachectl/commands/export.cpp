#include <fmt/format.h>

#include <map>
#include <memory>

#include "cache/bundle/writer.h"
#include "cachectl/output/progress_bar.h"
#include "cachectl/output/table.h"
#include "cachectl/problems.h"
#include "cachectl/selection.h"
#include "cachectl/store_access.h"
#include "support/fail.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

struct ExportOptions {
  std::string file;
  Selection selection;
};

Report export_bundle(const Settings& settings, const ExportOptions& options) {
  std::filesystem::path path = options.file;
  check_overwrite(path, "bundle", bundle::Header::kFormat.magic);
  if (exists(path)) path = canonical(path);  // To replace the bundle, and not a link to it.
  auto store = open_store(settings);
  const std::vector<EntrySummary> chosen = options.selection.from(store);
  // A mistyped name or directory must not replace a good bundle.
  if (chosen.empty() && (!options.selection.is_everything() || (exists(path) && !is_empty(path)))) {
    fail(ErrorCode::invalid_argument,
         "there is no such entry in {}, so nothing was written; see cachectl list",
         settings.directory().native());
  }

  bundle::Writer writer(path);
  std::size_t count = 0;
  std::map<std::string, std::size_t> targets;
  Problems problems;
  ProgressBar progress("Exporting");
  for (std::size_t done = 0; const auto& [label, usage] : chosen) {
    progress.show(done++, chosen.size());
    auto contents = store->ask(store::Inspect{label.key.id});
    if (!contents) continue;  // It has been evicted meanwhile.
    problems.unless_damaged(label.key, [&] {
      writer.add({label, open_artifact(contents->artifact, label.key.id), std::move(contents->ir)});
      ++count;
      if (const auto target = find_field(label.key.variant, "target"))
        ++targets[std::string(*target)];
    });
  }
  const ByteCount size = writer.finish();

  Table table("lr");
  for (const auto& [target, entries] : targets)
    table.add({"  for " + target, format_count(entries)});
  return problems.added_to(
      {.json = {{"file", options.file},
                {"entries", count},
                {"bytes", size.value},
                {"targets", targets}},
       .text = fmt::format("Wrote {} ({}) to {}\n{}", count_entries(count), format_size(size),
                           printable(options.file), table.text())},
      "left out");
}

}  // namespace

Action define_export(CLI::App& command) {
  const auto options = std::make_shared<ExportOptions>();
  command.add_option("FILE", options->file, "The bundle to write")->required();
  options->selection.add_options(command);
  return [options](const Settings& settings) { return export_bundle(settings, *options); };
}

}  // namespace jitkeep::cachectl
