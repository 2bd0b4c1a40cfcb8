#include "cache/key.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "support/codec.h"

namespace jitkeep {
namespace {

constexpr std::size_t kChangesShown = 4;

/// Changes in one level of the key.
std::vector<std::string> changes(std::span<const Field> before, std::span<const Field> after) {
  std::vector<std::string> plain;
  std::vector<std::string> derived;
  const auto compare = [&](const Field& field) {
    const std::string_view old_value = find_field(before, field.name).value_or("(none)");
    const std::string_view new_value = find_field(after, field.name).value_or("(none)");
    if (old_value == new_value || field.is_data()) return;
    (field.derived ? derived : plain)
        .push_back(fmt::format("{} changed from {} to {}", field.name, old_value, new_value));
  };
  for (const Field& field : after) compare(field);
  for (const Field& field : before) {
    if (!find_field(after, field.name)) compare(field);
  }
  return plain.empty() ? derived : plain;
}

std::vector<std::string> changes(const ReadableKey& before, const ReadableKey& after) {
  // Equal requests can differ in words, by a static argument that the graph does not depend on.
  if (before.id.request == after.id.request) return changes(before.variant, after.variant);
  // The headers of a new request are not known before it is compiled.
  std::vector<Field> comparable = before.variant;
  std::erase_if(comparable,
                [&](const Field& field) { return !find_field(after.variant, field.name); });
  std::vector<std::string> all = changes(before.request, after.request);
  std::ranges::move(changes(comparable, after.variant), std::back_inserter(all));
  return all;
}

/// For keys that differ in something that no field puts into words.
std::string changed_digest(const EntryId& before, const EntryId& after) {
  const bool in_request = before.request != after.request;
  const auto level = in_request ? &EntryId::request : &EntryId::variant;
  return fmt::format("the {}'s digest changed from {} to {}", in_request ? "request" : "variant",
                     to_short_hex(before.*level), to_short_hex(after.*level));
}

std::string abridged(std::vector<std::string> found) {
  if (found.size() > kChangesShown) {
    found[kChangesShown] = fmt::format("and {} more", found.size() - kChangesShown);
    found.resize(kChangesShown + 1);
  }
  return fmt::format("{}", fmt::join(found, "; "));
}

}  // namespace

Digest digest_fields(std::initializer_list<std::pair<std::string_view, ByteView>> fields) {
  Encoder encoder;
  for (const auto& [tag, value] : fields) {
    encoder.put(tag);
    encoder.put(value);
  }
  return digest_of(encoder.take());
}

std::optional<std::string_view> find_field(std::span<const Field> fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  if (found == fields.end()) return std::nullopt;
  return found->value;
}

std::string explain_miss(const ReadableKey& missed, std::span<const ReadableKey> earlier) {
  if (earlier.empty()) return "no earlier key of this function is on record";
  const ReadableKey& nearest = *std::ranges::min_element(earlier, {}, [&](const ReadableKey& key) {
    const std::size_t differences = changes(key, missed).size();
    return std::tuple(key.id != missed.id, key.id.request != missed.id.request, differences == 0,
                      differences);
  });
  if (nearest.id == missed.id) return "it was compiled before, but no tier holds it any more";

  std::vector<std::string> found = changes(nearest, missed);
  if (found.empty()) return changed_digest(nearest.id, missed.id);
  return abridged(std::move(found));
}

std::string describe_variation(std::span<const ReadableKey> keys) {
  std::vector<std::string> plain;
  std::vector<std::string> derived;
  for (const auto level : {&ReadableKey::request, &ReadableKey::variant}) {
    for (const Field& field : keys.back().*level) {
      std::vector<std::string_view> values;
      for (const ReadableKey& key : keys) {
        const std::string_view value = find_field(key.*level, field.name).value_or("(none)");
        if (std::ranges::count(values, value) == 0) values.push_back(value);
      }
      if (values.size() == 1 || field.is_data()) continue;
      (field.derived ? derived : plain)
          .push_back(fmt::format("{} varies ({}{})", field.name, fmt::join(values, ", "),
                                 values.size() == keys.size() ? ", ..." : ""));
    }
  }
  return abridged(plain.empty() ? derived : plain);
}

}  // namespace jitkeep
