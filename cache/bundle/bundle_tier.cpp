#include "cache/bundle/bundle_tier.h"

#include <fmt/ranges.h>

#include <iterator>
#include <set>

#include "cache/diagnostics/reason.h"
#include "cache/settings/settings.h"

namespace jitkeep {

BundleTier::BundleTier(std::span<const std::filesystem::path> paths, Log log)
    : Tier(Origin::bundle, /*is_writable=*/false), faults_(log) {
  for (const std::filesystem::path& path : paths) {
    try {
      bundles_.push_back({path.string(), bundle::Reader(path)});
    } catch (const Error& error) {
      ++unopened_;
      log.warn(fmt::format("JITKEEP_BUNDLES: {} is left out: {}", path.string(), error.what()));
    }
  }
}

std::unique_ptr<Tier> BundleTier::make(const TierContext& context) {
  const Settings& settings = context.settings;
  if (settings.bundles().empty()) return nullptr;
  return std::make_unique<BundleTier>(settings.bundles(), settings.log());
}

std::optional<Tier::Found> BundleTier::get(const EntryId& id) {
  std::optional<Artifact> found;
  for_each_bundle(
      [&](const Bundle& bundle) { return (found = bundle.reader.find(id)).has_value(); });
  return found ? std::optional(Found{std::move(*found)}) : std::nullopt;
}

void BundleTier::discard(const EntryId& id, std::string_view reason) {
  faults_.note(Fault::damaged, fmt::format("entry {} of a bundle cannot be used ({})",
                                           to_short_hex(id.request), reason));
}

std::vector<ReadableKey> BundleTier::variants(const Digest& request) {
  std::vector<ReadableKey> keys;
  for_each_bundle([&](const Bundle& bundle) {
    std::ranges::move(bundle.reader.variants(request), std::back_inserter(keys));
    return false;
  });
  return keys;
}

void BundleTier::note_miss(const Digest& request, const std::function<ReadableKey()>& missed) {
  std::vector<ReadableKey> others;
  std::set<std::string_view> names;
  for_each_bundle([&](const Bundle& bundle) {
    for (ReadableKey& key : bundle.reader.variants(request)) {
      others.push_back(std::move(key));
      names.insert(bundle.name);
    }
    return false;
  });
  if (others.empty()) return;
  const ReadableKey key = missed();
  if (std::ranges::count(others, key.id, &ReadableKey::id) > 0) return;  // So it was damaged.

  std::set<std::string_view> targets;
  for (const ReadableKey& other : others)
    targets.insert(find_field(other.variant, "target").value_or(""));
  const std::string_view target = find_field(key.variant, "target").value_or("");
  const std::string found =
      fmt::format("the bundle {} has {}{}", fmt::join(names, " or "), key.function, key.signature);
  if (targets.contains(target)) {
    faults_.note(Fault::for_another_build, fmt::format("{}, but since it was made {}", found,
                                                       explain_miss(key, others).text));
  } else {
    faults_.note(
        Fault::for_another_target,
        fmt::format("{} for the target {}, but this process needs {}. Export one for that; "
                    "for CPUs, JITKEEP_TARGET can give a fleet one target",
                    found, fmt::join(targets, " and "), target));
  }
}

void BundleTier::for_each_bundle(const std::function<bool(const Bundle&)>& visit) {
  for (const Bundle& bundle : bundles_) {
    try {
      if (visit(bundle)) return;
    } catch (const Error& error) {
      faults_.note(Fault::damaged, fmt::format("the bundle {} is damaged ({}); export it again",
                                               bundle.name, error.what()));
    }
  }
}

}  // namespace jitkeep
