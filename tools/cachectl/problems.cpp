#include "problems.h"

#include <fmt/format.h>

#include "cachectl/output/progress_bar.h"
#include "support/fail.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

constexpr std::size_t kProblemsShown = 10;

}  // namespace

bundle::Reader open_bundle(const std::string& file) {
  try {
    return bundle::Reader(file);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", file, error.what());
  }
}

bool Problems::unless_damaged(const ReadableKey& key, const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::corrupt_data) throw;
    add(fmt::format("{} of {}", to_short_hex(key.id.request), key.function), error.what());
    return false;
  }
}

void Problems::for_each_intact_entry(const std::string& file,
                                     const std::function<void(Entry)>& visit) {
  const bundle::Reader reader = open_bundle(file);
  ProgressBar progress("Reading the bundle");
  for (std::uint64_t position = 0; position < reader.size(); ++position) {
    progress.show(position, reader.size());
    std::optional<Entry> entry;
    try {
      entry = reader.entry_at(position);
    } catch (const Error& error) {
      add(fmt::format("entry {} of {}", position + 1, file), error.what());
    }
    if (entry) visit(std::move(*entry));
  }
}

Report Problems::added_to(Report report, std::string_view consequence) const {
  Json& listed = report.json["problems"] = Json::array();
  for (const auto& [what, why] : found_) {
    listed.push_back({{"what", what}, {"why", why}});
    if (listed.size() <= kProblemsShown)
      report.text += printable(fmt::format("{}: {}; {}", what, why, consequence)) + "\n";
  }
  if (found_.size() > kProblemsShown) {
    report.text += fmt::format("and {} more; --json lists all\n",
                               format_count(found_.size() - kProblemsShown));
  }
  report.found_problem = !found_.empty();
  return report;
}

}  // namespace jitkeep::cachectl
