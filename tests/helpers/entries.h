// Numbered entries for the tests of the store.
#pragma once

#include <filesystem>
#include <string>

#include "cache/disk/protocol.h"
#include "support/files/file.h"

namespace jitkeep::test {

inline EntryId id_of(int number, std::string_view target = "v3") {
  return {.request = digest_of(std::to_string(number)), .variant = digest_of(target)};
}

inline ReadableKey key_of(const EntryId& id, const std::string& function = "layer") {
  return {.id = id, .function = function, .signature = "f32[2]", .request = {}, .variant = {}};
}

/// Blocks really taken by a store's folder and all in it.
inline ByteCount blocks_of(const std::filesystem::path& store) {
  return 4_KiB + disk_usage(store) + disk_usage(store / "db") + disk_usage(store / "large");
}

}  // namespace jitkeep::test
