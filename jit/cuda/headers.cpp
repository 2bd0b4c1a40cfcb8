#include "jit/cuda/headers.h"

#include <algorithm>
#include <filesystem>

#include "support/codec.h"
#include "support/file.h"
#include "support/text.h"

namespace jitkeep {
namespace {

/// Readable keys are stored with every entry, so they list only so much.
constexpr std::size_t kMostListed = 64;

std::string describe(const Lookup& lookup) {
  if (lookup.place == HeaderPlaces::kMemory) return lookup.path + " in memory";
  if (lookup.place == HeaderPlaces::kBesideSource) return lookup.path + " beside the source";
  if (lookup.place == HeaderPlaces::kRoot) return lookup.path;
  return lookup.path + " in include path " + lookup.place;
}

}  // namespace

std::optional<Bytes> HeaderPlaces::read(const Lookup& lookup) const {
  if (lookup.place == kRoot) return read_file(lookup.path);
  if (lookup.place == kMemory) {
    const auto header = std::ranges::find(in_memory, lookup.path, &Named::name);
    return header != in_memory.end() ? std::optional(header->value) : std::nullopt;
  }
  const auto folder = std::ranges::find(folders, lookup.place, &Named::name);
  return folder != folders.end() ? read_file(folder->value + "/" + lookup.path) : std::nullopt;
}

std::string lookups_of(const Findings& findings) {
  std::string text;
  for (auto finding = findings.begin(); finding != findings.end(); ++finding) {
    const auto& [path, place] = finding->lookup;
    const bool more = finding + 1 != findings.end() && finding[1].lookup.path == path;
    text.append(place).append(more ? "," : ":" + path + "\n");
  }
  return text;
}

Findings HeaderScan::repeat(std::string_view lookups) {
  Findings findings;
  for (const std::string_view line : split(lookups, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    for (const std::string_view place : split(line.substr(0, colon), ',')) {
      const auto [known, fresh] = known_.try_emplace(
          {.path = std::string(line.substr(colon + 1)), .place = std::string(place)});
      if (fresh) {
        if (const auto content = places_.read(known->first)) known->second = digest_of(*content);
      }
      findings.push_back({known->first, known->second});
    }
  }
  return findings;
}

HeaderDigests::HeaderDigests(const HeaderPlaces& places, const Findings& findings) {
  Encoder of_own;
  Encoder of_toolkit;
  const auto encoder_for = [&](std::string_view place) -> Encoder& {
    return HeaderPlaces::is_in_toolkit(place) ? of_toolkit : of_own;
  };
  // With one more folder, NVRTC would have made lookups that are not on record.
  for (const auto& folder : places.folders) encoder_for(folder.name).put(folder.name);
  for (const Finding& finding : findings) encoder_for(finding.lookup.place).put(finding);
  own = digest_of(of_own.take());
  toolkit = digest_of(of_toolkit.take());
}

std::vector<Field> header_fields(const HeaderPlaces& places, const Findings& findings) {
  std::vector<Field> fields;
  for (const auto& [lookup, content] : findings) {
    if (content && !HeaderPlaces::is_in_toolkit(lookup.place) && fields.size() < kMostListed) {
      fields.push_back({"header " + describe(lookup), to_short_hex(*content)});
    }
  }
  const HeaderDigests digests(places, findings);
  fields.push_back({std::string(kOwnHeadersField), to_hex(digests.own), /*derived=*/true});
  fields.push_back({"toolkit headers", to_hex(digests.toolkit), /*derived=*/true});
  fields.push_back({std::string(kLookupsField), lookups_of(findings), /*derived=*/true});
  return fields;
}

}  // namespace jitkeep
