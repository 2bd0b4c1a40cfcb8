#include "selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "cachectl/output/table.h"
#include "store_access.h"
#include "support/fail.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

void add_age(CLI::App& command, const std::string& name, std::optional<Duration>& age,
             const char* meaning) {
  const auto read = [name, &age](const std::string& text) {
    age = parse_age(unquoted(text));
    if (!age) refuse_value(name, text, "with a unit, like 30d, 12h or 10min");
  };
  command.add_option_function<std::string>(name, read, meaning)->type_name("AGE");
}

}  // namespace

std::string digest_problem(const std::string& text) {
  const bool hex = text.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
  return hex && !text.empty() && text.size() <= 2 * sizeof(Digest)
             ? ""
             : "give a digest, or its first digits, from cachectl list";
}

std::vector<EntrySummary> variants_named(std::optional<store::Connection>& store,
                                         const std::string& given) {
  const std::string digits = lowercase(given);
  std::vector<EntrySummary> found;
  for_each_entry(store, [&](EntrySummary& entry) {
    if (to_hex(entry.label.key.id.request).starts_with(digits)) found.push_back(std::move(entry));
  });
  if (found.empty()) fail(ErrorCode::invalid_argument, "no entry's digest starts with {}", digits);
  const Digest& first = found.front().label.key.id.request;
  if (const Digest& last = found.back().label.key.id.request; last != first) {
    fail(ErrorCode::invalid_argument,
         "{} starts the digests of {}, such as {} and {}; give more digits", digits,
         count_entries(found.size()), to_short_hex(first), to_short_hex(last));
  }
  std::ranges::sort(found, std::greater(), [](const auto& entry) { return entry.usage.last_used; });
  return found;
}

bool name_matches(std::string_view name, const std::string& pattern) {
  const auto matches = [&](std::string_view text) {
    return pattern == text || fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
  };
  return matches(name) ||
         matches(name.substr(0, name.find(" at ")));  // As in "step at train.py:37".
}

void Selection::add_options(CLI::App& command) {
  command.add_option("DIGEST", digests_, "Only these entries; the first digits of each are enough")
      ->check(digest_problem);
  add_repeatable_option(command, "--name,--function", names_, "NAME",
                        "Only this function; it may have * and ?, and be repeated");
  command.add_option("--target", target_, "Only for this target, such as sm_90 or x86-64-v3")
      ->type_name("TARGET");
  add_age(command, "--older-than", older_than_, "Only what has not been used for this long");
  add_age(command, "--newer-than", newer_than_, "Only what has been used within this time");
}

void Selection::for_each(std::optional<store::Connection>& store,
                         const std::function<void(EntrySummary&)>& visit) const {
  std::set<Digest> named;
  for (const std::string& digits : digests_)
    named.insert(variants_named(store, digits).front().label.key.id.request);
  const Duration now = unix_time();
  for_each_entry(store, [&](EntrySummary& entry) {
    const ReadableKey& key = entry.label.key;
    const Duration age = now - entry.usage.last_used;
    if ((older_than_ && age < *older_than_) || (newer_than_ && age > *newer_than_)) return;
    if (has_name(key.function) && (named.empty() || named.contains(key.id.request)) &&
        (!target_ || find_field(key.variant, "target") == target_)) {
      visit(entry);
    }
  });
}

std::vector<EntrySummary> Selection::from(std::optional<store::Connection>& store) const {
  std::vector<EntrySummary> entries;
  for_each(store, [&](EntrySummary& entry) { entries.push_back(std::move(entry)); });
  std::ranges::stable_sort(entries, {},
                           [](const EntrySummary& entry) { return entry.usage.last_used; });
  return entries;
}

bool Selection::has_name(const std::string& name) const {
  return names_.empty() || std::ranges::any_of(names_, [&](const std::string& pattern) {
           return name_matches(name, pattern) ||
                  (parts_ == Parts::match && name.find(pattern) != std::string::npos);
         });
}

}  // namespace jitkeep::cachectl
