#include <fmt/ranges.h>

#include <memory>

#include "cachectl/output/progress_bar.h"
#include "cachectl/output/table.h"
#include "cachectl/problems.h"
#include "cachectl/selection.h"
#include "cachectl/store_access.h"
#include "jit/cuda/cuda_image.h"
#include "jit/mlir_image.h"
#include "support/text/text.h"

namespace jitkeep::cachectl {
namespace {

/// One of another version is left to the jitkeep that wrote it.
void check_payload(ByteView payload) {
  const auto is = [&](const Format& format) {
    return payload.starts_with(std::string(format.magic) + static_cast<char>(format.version));
  };
  if (is(KernelImage::kFormat)) open_image(payload);
  if (is(CudaImage::kFormat)) open_cuda_image(payload);
  if (is(MlirImage::kFormat)) unseal_record<MlirImage>(payload);
}

Report checked(std::size_t count, std::string_view where) {
  return {.json = {{"checked", count}},
          .text = fmt::format("Checked {} in {}\n", count_entries(count), printable(where))};
}

Report verify_bundles(const std::vector<std::string>& files) {
  Problems problems;
  std::size_t count = 0;
  for (const std::string& file : files) {
    count += open_bundle(file).size();
    problems.for_each_intact_entry(file, [&](const Entry& entry) {
      problems.unless_damaged(entry.label.key, [&] { check_payload(entry.artifact.payload); });
    });
  }
  return problems.added_to(checked(count, fmt::to_string(fmt::join(files, ", "))),
                           "export it again");
}

/// Gives their number.
std::size_t check_entries(std::optional<store::Connection>& store, Problems& problems) {
  const std::vector<EntrySummary> entries = Selection().from(store);
  ProgressBar progress("Checking");
  for (std::size_t done = 0; const auto& [label, usage] : entries) {
    progress.show(done++, entries.size());
    const EntryId& id = label.key.id;
    const auto contents = store->ask(store::Inspect{id});
    const auto check = [&] { check_payload(open_artifact(contents->artifact, id).payload); };
    // One with only a label has lost the rest, or was evicted a moment ago.
    if (!contents || !problems.unless_damaged(label.key, check)) store->ask(store::Erase{{id}});
  }
  return entries.size();
}

Report verify_store(const Settings& settings) {
  auto store = open_store(settings);
  Problems problems;
  std::size_t count = 0;
  try {
    count = check_entries(store, problems);
  } catch (const store::Refusal& refusal) {
    problems.add("the store", refusal.what());
    count = check_entries(store, problems);  // It has repaired itself, or else this fails too.
  }
  return problems.added_to(checked(count, settings.directory().native()),
                           "removed, and will be compiled again");
}

}  // namespace

Action define_verify(CLI::App& command) {
  const auto files = std::make_shared<std::vector<std::string>>();
  command.add_option("FILE", *files, "Bundles to check instead of the cache directory");
  return [files](const Settings& settings) {
    return files->empty() ? verify_store(settings) : verify_bundles(*files);
  };
}

}  // namespace jitkeep::cachectl
