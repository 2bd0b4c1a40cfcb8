// A database's files, as seen from outside RocksDB. Nothing here touches a file that has not one of
// RocksDB's names.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "cache/disk/directory.h"
#include "cache/disk/server/database/table_repair.h"

namespace jitkeep::store {

bool has_database(const std::filesystem::path& folder);
/// Of one that is open for writing. It changes when that is deleted, moved or replaced.
std::optional<ino_t> identity_of_database(const std::filesystem::path& folder);
ByteCount size_of_logs(const std::filesystem::path& folder);

/// Throws ErrorCode::corrupt_data if RocksDB could never read the files. One that merely cannot
/// be opened is no damage, and throws ErrorCode::system.
void check_database_files(const std::filesystem::path& folder);

/// The same, and also if RocksDB would take them for a new database.
void check_database(const std::filesystem::path& folder);

/// Makes a folder with the same database, which can be repaired there. Tables are linked.
void mirror_database(const std::filesystem::path& folder, const std::filesystem::path& mirror);

/// Every open makes a write-ahead log, and RocksDB deletes old ones only after a write.
void remove_empty_logs(const std::filesystem::path& folder);

/// Every open writes one, which nothing reads.
void remove_options_files(const std::filesystem::path& folder);

/// Of the write-ahead logs and the manifest. Names one that was damaged. Throws
/// ErrorCode::corrupt_data if the manifest stays so.
std::optional<std::string> repair_logs(const std::filesystem::path& folder, Mode mode);

/// Makes CURRENT name the manifest, if there is just one.
void repair_current(const std::filesystem::path& folder);
void repair_tables(const std::filesystem::path& folder);

// All that can be read without the manifest: the tables in no order, the logs oldest first.
void read_tables(const std::filesystem::path& folder,
                 const std::function<void(const TableRecord&)>& visit);
void read_logs(const std::filesystem::path& folder, const std::function<void(const Bytes&)>& visit);

void replace_database(const std::filesystem::path& folder, const std::filesystem::path& successor);

/// If it is interrupted, what is left is the whole of an earlier state, or plainly damaged. What
/// cannot be removed is set aside, under another name.
void remove_database(const std::filesystem::path& folder);

}  // namespace jitkeep::store
