#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <unordered_set>

#include "cache/disk/directory.h"
#include "cache/disk/server/artifact_files.h"
#include "cache/disk/server/catalog.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::store {

/// A store's files, kept usable through damage and a full disk. Not thread-safe.
///
/// The database exists only while it has something to hold. While it cannot be written, it is open
/// for reading. It is deleted only if no repair helps, and never for an I/O error. A read-only one
/// is repaired in a temporary mirror.
class Storage {
 public:
  enum class Need : std::uint8_t { read, write, create };

  /// `path` is the store's folder.
  Storage(std::filesystem::path path, Mode mode);

  /// Null if there is no database and no need for one. Buffers are sized by `disk_limit`. Damage
  /// that it has dealt with throws once, so that a user hears of it.
  Catalog* open(Need need, ByteCount disk_limit);
  bool is_writable() const;
  void close();

  /// After `open` or the catalog has thrown. Repairs damage, and throws what a user should hear.
  [[noreturn]] void recover_from(const Error& error, ByteCount disk_limit);

  const ArtifactFiles& files() const { return files_; }
  ByteCount database_size() const { return disk_usage(database_); }
  /// Of the database and the artifacts' files.
  ByteCount disk_used() const;

  /// For an entry that could not be erased. That is done when there is room, or by `rewrite`.
  void hide(const EntryId& id);
  bool is_hidden(const EntryId& id) const { return hidden_.contains(id); }

  bool is_too_full_to_compact() const;
  /// Gives back the space of erased and hidden entries, and needs no room for that.
  void rewrite(ByteCount disk_limit);

  void destroy();

 private:
  Mode database_mode() const { return mirror_ ? Mode::read_write : mode_; }
  /// Whether writes would go to files that are no longer in their place.
  bool is_displaced() const;
  void move_to_mirror(const Error& damage);
  void open_for_writing(ByteCount disk_limit);
  /// False, with errno set, if so much cannot be written.
  bool has_room_for(ByteCount bytes) const;

  const std::filesystem::path path_;
  std::filesystem::path database_;
  const Mode mode_;
  const ArtifactFiles files_;
  std::unique_ptr<TemporaryDirectory> mirror_;
  std::optional<Catalog> catalog_;
  std::optional<ino_t> identity_;
  std::unordered_set<EntryId> hidden_;
  bool write_has_failed_ = false;
  bool may_have_lost_records_ = false;
  bool logs_are_checked_ = false;
};

}  // namespace jitkeep::store
