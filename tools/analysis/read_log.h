#pragma once

#include <filesystem>
#include <vector>

#include "policies/replay.h"

namespace jitkeep::cachectl {

/// Reads an access log, also one that a spreadsheet has saved. Keys are numbered as they appear,
/// and each has the size of its last line. An Error names the line and the cause.
std::vector<Access> read_access_log(const std::filesystem::path& path);

}  // namespace jitkeep::cachectl
