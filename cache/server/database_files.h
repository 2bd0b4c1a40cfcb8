// A database's files, as seen from outside RocksDB. Nothing here touches a file that has not one of
// RocksDB's names.
#pragma once

#include <filesystem>

namespace jitkeep::store {

/// Before opening. Throws ErrorCode::corrupt_data if RocksDB could never use the files.
void tidy_database(const std::filesystem::path& folder);

/// If it is interrupted, what is left is the whole of an earlier state, or plainly damaged. What
/// cannot be removed is set aside, under another name.
void remove_database(const std::filesystem::path& folder);

}  // namespace jitkeep::store
