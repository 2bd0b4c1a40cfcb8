#include "selection.h"

#include <fnmatch.h>

#include <algorithm>

#include "support/text.h"
#include "support/units.h"

namespace jitkeep::cachectl {
namespace {

void add_age(CLI::App& command, const std::string& name, std::optional<Duration>& age,
             const char* meaning) {
  const auto read = [name, &age](const std::string& text) {
    age = parse_duration(unquoted(text));
    if (age) return;
    throw CLI::ValidationError(
        fmt::format("{} cannot be \"{}\"; write it like 30d, 12h or 10min", name, text));
  };
  command.add_option_function<std::string>(name, read, meaning)->type_name("AGE");
}

}  // namespace

void Selection::add_options(CLI::App& command) {
  command
      .add_option("--name,--function", names_,
                  "Only this function; it may have * and ?, and be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  add_age(command, "--older-than", older_than_, "Only what has not been used for this long");
  add_age(command, "--newer-than", newer_than_, "Only what has been used within this time");
}

std::vector<EntrySummary> Selection::from(std::vector<EntrySummary> entries) const {
  const Duration now = unix_time();
  std::erase_if(entries, [&](const EntrySummary& entry) {
    const Duration age = now - entry.usage.last_used;
    return !has_name(entry.label.key.function) || (older_than_ && age < *older_than_) ||
           (newer_than_ && age > *newer_than_);
  });
  std::ranges::stable_sort(entries, {},
                           [](const EntrySummary& entry) { return entry.usage.last_used; });
  return entries;
}

bool Selection::has_name(const std::string& name) const {
  return names_.empty() || std::ranges::any_of(names_, [&](const std::string& pattern) {
           return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
         });
}

}  // namespace jitkeep::cachectl
