#include "cache/diagnostics/reason.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "support/text/text.h"

namespace jitkeep {
namespace {

constexpr std::size_t kChangesShown = 4;
constexpr std::string_view kAbsent = "(none)";

struct Change {
  std::string_view field;
  std::string_view from;
  std::string_view to;
};

/// Tags for static values, as in "int #7c3fa2", can be compared only if their first two digits are
/// equal, as those stand for the process.
bool may_be_no_change(const Change& change) {
  const std::size_t mark = change.to.find(" #");
  return change.field.starts_with("argument") && mark != std::string_view::npos &&
         change.from.starts_with(change.to.substr(0, mark + 2)) &&
         !change.from.starts_with(change.to.substr(0, mark + 4));
}

/// Changes in one level of the key.
std::vector<Change> changes(std::span<const Field> before, std::span<const Field> after,
                            bool with_vanished = true) {
  std::vector<Change> plain;
  std::vector<Change> derived;
  std::vector<Change> possible;
  const auto compare = [&](const Field& field) {
    const Change change{field.name, find_field(before, field.name).value_or(kAbsent),
                        find_field(after, field.name).value_or(kAbsent)};
    if (change.from != change.to && !field.is_data())
      (may_be_no_change(change) ? possible : field.derived ? derived : plain).push_back(change);
  };
  for (const Field& field : after) compare(field);
  for (const Field& field : before) {
    if (with_vanished && !find_field(after, field.name)) compare(field);
  }
  if (!plain.empty()) return plain;
  const bool is_only_a_digest = derived.size() == 1;
  return is_only_a_digest && !possible.empty() ? possible : derived;
}

std::vector<Change> changes(const ReadableKey& before, const ReadableKey& after) {
  // Equal requests can read differently, by a static argument that the graph does not depend on.
  if (before.id.request == after.id.request) return changes(before.variant, after.variant);
  std::vector<Change> all = changes(before.request, after.request);
  // The headers of a new request are not known before it is compiled.
  std::ranges::copy(changes(before.variant, after.variant, /*with_vanished=*/false),
                    std::back_inserter(all));
  return all;
}

/// The parts of "f32[31, 16] with strides [1, 31]".
struct ArrayText {
  static std::optional<ArrayText> of(std::string_view words) {
    const std::size_t open = words.find('[');
    const std::size_t close = words.find(']', open);
    if (open == 0 || close == std::string_view::npos || words[0] == '"') return std::nullopt;
    const std::string_view lengths = words.substr(open + 1, close - open - 1);
    return ArrayText{words.substr(0, open), lengths, words.substr(close + 1),
                     lengths.empty() ? std::vector<std::string_view>() : split(lengths, ',')};
  }

  std::string_view dtype;
  std::string_view shape;
  std::string_view layout;
  std::vector<std::string_view> lengths;
};

/// An array's dtype, shape and layout count apart.
std::size_t count_differences(std::span<const Change> found) {
  std::size_t count = 0;
  for (const Change& change : found) {
    const auto from = ArrayText::of(change.from);
    const auto to = ArrayText::of(change.to);
    count += !from || !to
                 ? 1
                 : std::ranges::count(std::array{from->dtype == to->dtype, from->shape == to->shape,
                                                 from->layout == to->layout},
                                      false);
  }
  return count;
}

Reason plain_reason(Cause cause, const Change& change, std::string_view adjective = "") {
  return {
      cause,
      fmt::format("{}{} changed from {} to {}", adjective, change.field, change.from, change.to),
      {std::string(change.field)}};
}

Reason reason_of_argument(const Change& change) {
  const auto from = ArrayText::of(change.from);
  const auto to = ArrayText::of(change.to);
  if (!from && !to && change.from != kAbsent && change.to != kAbsent)
    return plain_reason(Cause::static_argument, change, "static ");
  if (!from || !to || from->dtype != to->dtype || from->lengths.size() != to->lengths.size())
    return plain_reason(Cause::type, change);
  if (from->shape == to->shape) return plain_reason(Cause::layout, change);

  Reason reason{Cause::shape, fmt::format("{} changed shape from [{}] to [{}]", change.field,
                                          from->shape, to->shape)};
  for (std::size_t axis = 0; axis < to->lengths.size(); ++axis) {
    if (from->lengths[axis] != to->lengths[axis] && trimmed(to->lengths[axis]) != "?")
      reason.subjects.push_back(fmt::format("axis {} of {}", axis, change.field));
  }
  return reason;
}

Reason reason_of(const Change& change) {
  static constexpr auto kCauseByStart = std::to_array<std::pair<std::string_view, Cause>>({
      {"capture", Cause::capture},
      {"rounds", Cause::capture},
      {"key", Cause::key},
      {"salt", Cause::salt},
      {"hash seed", Cause::hash_seed},
      {"header", Cause::header},
      {"toolkit", Cause::header},
      {"compiler", Cause::compiler},
      {"platform", Cause::compiler},
      {"version", Cause::compiler},
      {"scope", Cause::compiler},
      {"target", Cause::target},
  });
  if (change.field.starts_with("argument")) return reason_of_argument(change);
  if (change.field.starts_with("constant"))
    return plain_reason(Cause::capture, change, "captured ");
  for (const auto& [start, cause] : kCauseByStart) {
    if (change.field.starts_with(start)) return plain_reason(cause, change);
  }
  return plain_reason(Cause::code, change);
}

/// For keys that differ in something that no field shows.
Reason changed_digest(const EntryId& before, const EntryId& after) {
  const bool in_request = before.request != after.request;
  const auto level = in_request ? &EntryId::request : &EntryId::variant;
  return {in_request ? Cause::code : Cause::compiler,
          fmt::format("the {}'s digest changed from {} to {}", in_request ? "request" : "variant",
                      to_short_hex(before.*level), to_short_hex(after.*level))};
}

std::string join_first_few(std::vector<std::string> found) {
  if (found.size() > kChangesShown) {
    found[kChangesShown] = fmt::format("and {} more", found.size() - kChangesShown);
    found.resize(kChangesShown + 1);
  }
  return fmt::format("{}", fmt::join(found, "; "));
}

/// The first cause may well have brought about the others, as a length does the divisor of a mean.
Reason joined_reason(const std::vector<Change>& found) {
  std::vector<Reason> parts;
  std::ranges::transform(found, std::back_inserter(parts), reason_of);
  std::ranges::stable_sort(parts, {}, [](const Reason& part) {
    return part.cause == Cause::hash_seed ? std::pair(Cause::code, 0) : std::pair(part.cause, 1);
  });
  Reason whole{parts[0].cause};
  std::vector<std::string> texts;
  for (Reason& part : parts) {
    texts.push_back(std::move(part.text));
    if (part.cause == whole.cause)
      std::ranges::move(part.subjects, std::back_inserter(whole.subjects));
  }
  whole.text = join_first_few(std::move(texts));
  return whole;
}

}  // namespace

Reason explain_miss(const ReadableKey& missed, std::span<const ReadableKey> earlier) {
  if (earlier.empty()) return {Cause::first_call, "first call"};
  const auto distance = [&](const ReadableKey& key) {
    const std::size_t differences = count_differences(changes(key, missed));
    return std::tuple(key.id != missed.id, key.id.request != missed.id.request, differences == 0,
                      differences);
  };
  std::vector<decltype(distance(missed))> distances;
  std::ranges::transform(earlier, std::back_inserter(distances), distance);
  const ReadableKey& nearest = earlier[std::ranges::min_element(distances) - distances.begin()];
  if (nearest.id == missed.id)
    return {Cause::lost, "it was compiled before, but no tier holds it any more"};

  const std::vector<Change> found = changes(nearest, missed);
  return found.empty() ? changed_digest(nearest.id, missed.id) : joined_reason(found);
}

std::string describe_variation(std::span<const ReadableKey> keys) {
  std::vector<std::string> plain;
  std::vector<std::string> derived;
  for (const auto level : {&ReadableKey::request, &ReadableKey::variant}) {
    for (const Field& field : keys.back().*level) {
      std::vector<std::string_view> values;
      for (const ReadableKey& key : keys) {
        const std::string_view value = find_field(key.*level, field.name).value_or(kAbsent);
        if (std::ranges::count(values, value) == 0) values.push_back(value);
      }
      if (values.size() == 1 || field.is_data()) continue;
      (field.derived ? derived : plain)
          .push_back(fmt::format("{} varies ({}{})", field.name, fmt::join(values, ", "),
                                 values.size() == keys.size() ? ", ..." : ""));
    }
  }
  return join_first_few(plain.empty() ? derived : plain);
}

}  // namespace jitkeep
