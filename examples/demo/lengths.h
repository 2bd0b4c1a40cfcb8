// The row count of each request that the demo serves.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace jitkeep::demo {

using Lengths = std::vector<std::int64_t>;

/// Like the prompts of a chat service: most are short, and new lengths keep coming. Always the
/// same.
Lengths synthetic_lengths();

/// One column of a CSV file. With no name given, it is the column called ContextTokens, length or
/// n, or else the only one of whole numbers. Errors name the file, the line and the value.
Lengths read_lengths(const std::filesystem::path& path, const std::string& column);

}  // namespace jitkeep::demo
