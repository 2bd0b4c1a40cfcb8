#pragma once

#include <filesystem>

namespace jitkeep {

/// Where the helper programs are, relative to the library or program that holds this code. That
/// is what lets an installed tree be moved.
std::filesystem::path default_helper_directory();

}  // namespace jitkeep
