#include "jit/cuda/headers.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "support/encoding/codec.h"
#include "support/files/file.h"
#include "support/text/text.h"

namespace jitkeep {
namespace {

/// Readable keys are stored with every entry, so they list only so much.
constexpr std::size_t kMostListed = 64;

std::string describe(const Lookup& lookup) {
  if (lookup.place == HeaderPlaces::kMemory) return lookup.path + " in memory";
  if (lookup.place == HeaderPlaces::kBesideSource) return lookup.path + " beside the source";
  if (lookup.place == HeaderPlaces::kRoot) return lookup.path;
  if (lookup.place == HeaderPlaces::kFileNames) return "and source names, for __FILE__,";
  return lookup.path + " in include path " + lookup.place;
}

Header header_of(Bytes text, std::string identity) {
  text = as_unix_text(std::move(text));
  const Digest digest = digest_of(text);
  // With the digest, as a new file may get the inode of a deleted one that is kept.
  identity += digest.view();
  return {.content = std::move(text), .digest = digest, .identity = std::move(identity)};
}

std::optional<Header> read_header(const std::string& path) {
  std::optional<Bytes> content = read_file(path);
  struct stat status{};
  // Not `stat`, which jitkeep-nvrtc defines in terms of this.
  if (!content || fstatat(AT_FDCWD, path.c_str(), &status, 0) != 0) return std::nullopt;
  return header_of(std::move(*content), encode(status.st_dev, status.st_ino));
}

/// Takes pairs of a lookup and its outcome, in order.
Findings findings_in(const auto& outcomes) {
  Findings findings;
  std::map<std::string_view, const Lookup*> first_paths;
  for (const SeenHeaders::value_type& outcome : outcomes) {
    const auto& [lookup, header] = outcome;
    Finding& finding = findings.emplace_back(Finding{lookup, std::nullopt});
    if (!header) continue;
    finding.content = header->digest;
    const auto [first, fresh] = first_paths.try_emplace(header->identity, &lookup);
    if (!fresh) finding.content = digest_of(encode(*finding.content, *first->second));
  }
  return findings;
}

}  // namespace

bool HeaderPlaces::is_own_file(const Lookup& lookup) const {
  return lookup.place == kRoot || (!is_in_toolkit(lookup.place) &&
                                   std::ranges::count(folders, lookup.place, &Named::name) > 0);
}

const KeptHeader* HeaderPlaces::find_kept(const Lookup& lookup) const {
  const auto found = std::ranges::lower_bound(kept, lookup, {}, &KeptHeader::lookup);
  return found != kept.end() && found->lookup == lookup ? &*found : nullptr;
}

std::optional<Header> HeaderPlaces::read(const Lookup& lookup) const {
  if (const KeptHeader* const earlier = find_kept(lookup)) return earlier->header;
  if (lookup.place == kRoot) return read_header(lookup.path);
  if (lookup.place == kFileNames) return header_of(to_hex(digest_of(encode(as_given))), kFileNames);
  if (lookup.place == kMemory) {
    const auto header = std::ranges::find(in_memory, lookup.path, &Named::name);
    if (header == in_memory.end()) return std::nullopt;
    return header_of(header->value, "in memory: " + lookup.path);
  }
  const auto folder = std::ranges::find(folders, lookup.place, &Named::name);
  return folder != folders.end() ? read_header(folder->value + "/" + lookup.path) : std::nullopt;
}

Findings findings_of(const SeenHeaders& seen) { return findings_in(seen); }

std::string lookups_of(const Findings& findings) {
  std::string text;
  for (auto finding = findings.begin(); finding != findings.end(); ++finding) {
    const auto& [path, place] = finding->lookup;
    const bool more = finding + 1 != findings.end() && finding[1].lookup.path == path;
    text.append(place).append(more ? "," : ":" + path + "\n");
  }
  return text;
}

std::vector<Lookup> lookups_in(std::string_view text) {
  std::vector<Lookup> lookups;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    for (const std::string_view place : split(line.substr(0, colon), ','))
      lookups.push_back({.path = std::string(line.substr(colon + 1)), .place = std::string(place)});
  }
  return lookups;
}

Findings HeaderScan::repeat(std::string_view lookups) {
  std::vector<std::reference_wrapper<const SeenHeaders::value_type>> outcomes;
  for (Lookup& lookup : lookups_in(lookups)) {
    const auto [known, fresh] = known_.try_emplace(std::move(lookup));
    if (fresh) known->second = places_.read(known->first);
    if (known->second) Bytes().swap(known->second->content);
    outcomes.emplace_back(*known);
  }
  return findings_in(outcomes);
}

HeaderDigests::HeaderDigests(const HeaderPlaces& places, const Findings& findings) {
  Encoder of_own;
  Encoder of_toolkit;
  const auto encoder_for = [&](std::string_view place) -> Encoder& {
    return HeaderPlaces::is_in_toolkit(place) ? of_toolkit : of_own;
  };
  // With one more include path, NVRTC would have made lookups that are not on record. Those beside
  // the source are on record even if it has no folder.
  for (const auto& [place, folder] : places.folders) {
    if (place != HeaderPlaces::kBesideSource) encoder_for(place).put(place);
  }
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
