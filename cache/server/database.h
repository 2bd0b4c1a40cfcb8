#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "support/bytes.h"

namespace rocksdb {
class DB;
}

namespace jitkeep::store {

/// RocksDB, sized for a cache. Failures throw ErrorCode::corrupt_data for bad content and
/// ErrorCode::system for all else; RocksDB then refuses writes until it is opened again.
class Database {
 public:
  struct Change {
    Bytes key;
    std::optional<Bytes> value;  ///< Nothing deletes the key.
  };
  /// Returns whether to go on.
  using Visitor = std::function<bool(ByteView key, ByteView value)>;

  /// Creates it if need be. Buffers and files are sized in proportion to `disk_limit`.
  Database(const std::filesystem::path& path, ByteCount disk_limit);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  std::optional<Bytes> get(ByteView key) const;

  /// All or nothing, even if the process is killed.
  void write(const std::vector<Change>& changes);

  /// Visits in order the keys that start with `prefix` and are not before `from`.
  void scan(ByteView prefix, ByteView from, const Visitor& visit) const;

  /// Empties the write-ahead log into table files.
  void flush();

  /// Gives back the space of deleted keys between `from` and `to`.
  void compact(ByteView from, ByteView to);

 private:
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace jitkeep::store
