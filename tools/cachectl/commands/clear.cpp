#include <fmt/core.h>

#include "cachectl/command.h"
#include "cachectl/output/table.h"
#include "cachectl/store_access.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

Report clear(const Settings& settings) {
  auto store = open_store(settings);
  const store::DiskTotals removed = ask(store, store::Clear());
  return {
      .json = {{"removed", {{"entries", removed.entries}, {"bytes", removed.disk_bytes.value}}}},
      .text =
          fmt::format("Removed {} ({}) from {}\n", count_entries(removed.entries),
                      format_size(removed.disk_bytes), printable(settings.directory().native()))};
}

}  // namespace

Action define_clear(CLI::App& /*command*/) { return clear; }

}  // namespace jitkeep::cachectl
