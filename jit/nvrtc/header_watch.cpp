#include "jit/nvrtc/header_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "jit/nvrtc/builtin_headers.h"

namespace jitkeep::nvrtc {
namespace {

/// Ends each folder that NVRTC is given. It shows which one a path came through, even if folders
/// lie inside each other or the source spells out a path into one.
constexpr std::string_view kMark = "/./";
/// Any other relative path is beside a source that has no folder.
constexpr std::string_view kMemoryFolder = "././";
constexpr std::string_view kBuiltinFolder = "/jitkeep/builtin/";

constinit thread_local HeaderWatch* current_watch = nullptr;

std::string line_directive(std::string_view file) {
  std::string line = "#line 1 \"";
  for (const char c : file) {
    const bool is_plain = static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\' && c != '?';
    line += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned>(c));
  }
  return line + "\"\n";
}

bool reads_file_names(std::string_view code) {
  return std::ranges::any_of(
      std::array{"__FILE__", "__BASE_FILE__", "__builtin_FILE", "source_location"},
      [&](const char* word) { return code.find(word) != std::string_view::npos; });
}

}  // namespace

HeaderWatch::HeaderWatch(const HeaderPlaces& places, std::string source_name)
    : places_(places), source_path_(std::move(source_name)) {
  for (const auto& [place, folder] : places_.folders) {
    if (place == HeaderPlaces::kBesideSource) source_path_.insert(0, folder + std::string(kMark));
  }
  current_watch = this;
}

HeaderWatch::~HeaderWatch() { current_watch = nullptr; }

HeaderWatch* HeaderWatch::current() { return current_watch; }

std::vector<std::string> HeaderWatch::options() const {
  const std::string builtin(kBuiltinFolder);
  // Were NVRTC to read files in some other way, it would fail on this one rather than go unwatched.
  std::vector<std::string> options{"--pre-include=" + builtin + kEmptyHeader,
                                   "-I" + std::string(kMemoryFolder)};
  const auto add_folders = [&](bool of_toolkit) {
    for (const auto& [place, folder] : places_.folders) {
      if (place != HeaderPlaces::kBesideSource &&
          HeaderPlaces::is_in_toolkit(place) == of_toolkit) {
        options.push_back(("-I" + folder).append(kMark));
      }
    }
  };
  add_folders(/*of_toolkit=*/false);
  options.push_back("-I" + builtin);  // Ahead of a toolkit in /usr, whose neighbours are glibc's.
  add_folders(/*of_toolkit=*/true);
  return options;
}

std::string HeaderWatch::named_source(const std::string& code) const {
  const auto given =
      std::ranges::find(places_.as_given, HeaderPlaces::kFileNames, &HeaderPlaces::Named::name);
  return given != places_.as_given.end() ? line_directive(given->value) + code : code;
}

ByteView HeaderWatch::named_header(const Lookup& lookup, ByteView content) {
  const auto given = std::ranges::find(places_.as_given, lookup.place, &HeaderPlaces::Named::name);
  if (given == places_.as_given.end()) return content;
  Bytes& named = named_[lookup];
  if (named.empty())
    named = line_directive((std::filesystem::path(given->value) / lookup.path).native())
                .append(content);
  return named;
}

void HeaderWatch::note_file_names(const std::string& code,
                                  const std::vector<std::string>& options) {
  const auto is_own_and_reads = [](const SeenHeaders::value_type& one) {
    return one.second && !HeaderPlaces::is_in_toolkit(one.first.place) &&
           reads_file_names(one.second->content);
  };
  if (reads_file_names(code) || std::ranges::any_of(options, reads_file_names) ||
      std::ranges::any_of(seen_, is_own_and_reads)) {
    const Lookup names{.path = {}, .place = HeaderPlaces::kFileNames};
    seen_[names] = places_.read(names);
  }
}

std::string HeaderWatch::with_plain_paths(std::string log) {
  for (std::size_t at = 0; (at = log.find(kMark, at)) != std::string::npos;) log.erase(at, 2);
  return log;
}

bool HeaderWatch::is_virtual(std::string_view path) const {
  return !path.starts_with('/') || path.starts_with(kBuiltinFolder) ||
         places_.find_kept(lookups_for(path).front()) != nullptr;
}

std::uint64_t HeaderWatch::inode_of(std::string_view path) const {
  const auto seen = seen_.find(lookups_for(path).front());
  if (seen != seen_.end() && seen->second) return hash_of(seen->second->identity);
  return hash_of(std::filesystem::path(path).lexically_normal().native());
}

std::optional<ByteView> HeaderWatch::look_up(std::string_view path) {
  if (path.starts_with(kBuiltinFolder))
    return builtin_header(*builtins_.emplace(path.substr(kBuiltinFolder.size())).first);
  std::optional<ByteView> content;
  for (Lookup& lookup : lookups_for(path)) {
    const auto [seen, fresh] = seen_.try_emplace(std::move(lookup));
    if (fresh) seen->second = places_.read(seen->first);
    if (seen->second && !content) content = named_header(seen->first, seen->second->content);
  }
  return content;
}

std::optional<ByteView> HeaderWatch::look_at(std::string_view path) {
  if (path.starts_with(kBuiltinFolder)) return look_up(path);
  const Lookup lookup = lookups_for(path).front();
  if (path == source_path_) return std::nullopt;
  // Outside the folders, only opening a file shows that it is a header.
  if (lookup.place == HeaderPlaces::kRoot && !seen_.contains(lookup) &&
      places_.find_kept(lookup) == nullptr) {
    return std::nullopt;
  }
  return seen_.contains(lookup) || places_.read(lookup) ? look_up(path) : std::nullopt;
}

/// More than one if a folder is named twice.
std::vector<Lookup> HeaderWatch::lookups_for(std::string_view path) const {
  if (!path.starts_with('/')) {
    if (!path.starts_with(kMemoryFolder))
      return {{.path = std::string(path), .place = HeaderPlaces::kBesideSource}};
    return {
        {.path = std::filesystem::path(path).lexically_normal(), .place = HeaderPlaces::kMemory}};
  }
  std::vector<Lookup> lookups;
  for (const auto& [place, folder] : places_.folders) {
    if (path.starts_with(folder) && path.substr(folder.size()).starts_with(kMark)) {
      lookups.push_back(
          {.path = std::string(path.substr(folder.size() + kMark.size())), .place = place});
    }
  }
  if (lookups.empty()) lookups.push_back({.path = std::string(path), .place = HeaderPlaces::kRoot});
  return lookups;
}

}  // namespace jitkeep::nvrtc
