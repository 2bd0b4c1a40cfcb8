#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "support/bytes.h"

namespace jitkeep {

/// Identifies a program's code without running it: its ELF build ID in hex, or else a digest of
/// the file. Nothing if the file cannot be read.
std::optional<std::string> build_id(const std::filesystem::path& program);

/// In hex, from the bytes of one PT_NOTE segment.
std::optional<std::string> build_id_in(ByteView notes, std::uint64_t segment_alignment);

}  // namespace jitkeep
