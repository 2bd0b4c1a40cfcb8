#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace jitkeep {

/// Identifies a program's code without running it: its ELF build ID in hex, or else a digest of
/// the file. Nothing if the file cannot be read.
std::optional<std::string> build_id(const std::filesystem::path& program);

}  // namespace jitkeep
