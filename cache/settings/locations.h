#pragma once

#include <filesystem>
#include <string_view>

namespace jitkeep {

/// By the XDG rules, unless that is on a network filesystem, where a store would be slow and could
/// not be shared; then a private folder on this host. Empty if the user has no home.
std::filesystem::path default_cache_directory();

/// The absolute path that a setting names, or an empty one if it is `off` or the like. It expands a
/// leading `~`, which no shell does inside quotes or in a container's manifest. Throws
/// ErrorCode::bad_config for what was hardly meant as a path, such as `on` or `$HOME/cache`.
std::filesystem::path path_of_setting(std::string_view variable,
                                      const std::filesystem::path& given);

}  // namespace jitkeep
