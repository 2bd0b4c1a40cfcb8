#pragma once

#include <filesystem>
#include <string_view>

namespace jitkeep {

/// By the XDG rules, unless that is on a network filesystem, where a store would be slow and could
/// not be shared; then a private folder on this host. Empty if the user has no home.
std::filesystem::path default_cache_directory();

/// Expands a leading `~`, which no shell does inside quotes or in a container's manifest.
std::filesystem::path expand_home(std::string_view path);

}  // namespace jitkeep
