#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cache/disk/directory.h"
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
  Database(const std::filesystem::path& path, ByteCount disk_limit, Mode mode = Mode::read_write);
  ~Database();

  /// Replaces a closed database by one with all that can be read of its tables and logs. That takes
  /// room for a copy. If it runs short of anything, it throws and leaves the old files as they are.
  static void rebuild(const std::filesystem::path& path, ByteCount disk_limit);

  /// Replaces a closed database by one with only the wanted keys. It needs no free room, as it
  /// gives up each old table before it writes a new one. False if it had to drop wanted ones after
  /// all.
  static bool rewrite(const std::filesystem::path& path, ByteCount disk_limit,
                      const std::function<bool(ByteView key)>& is_wanted);

  bool is_writable() const { return mode_ == Mode::read_write; }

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
  Mode mode_;
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace jitkeep::store
