#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "cache/server/catalog.h"
#include "cache/server/disk_plan.h"
#include "cache/server/victims.h"

namespace jitkeep::store {

/// The stored entries, held under the disk limit. Thread-safe.
///
/// The database exists only while it has something to hold, and opening it reads no entries.
/// After a failure it is closed, so the next request opens it afresh. It is deleted for bad
/// content or files that cannot be a database, never for an I/O error.
class Shelf {
 public:
  /// `path` is the store's folder.
  explicit Shelf(std::filesystem::path path);

  /// Counts a hit.
  std::optional<Bytes> fetch(const EntryId& id);
  bool put(Put entry);
  void erase(std::span<const EntryId> ids);
  Compact::Reply compact(std::uint32_t step);

  Related::Reply related(const Related& request);
  FieldValues::Reply values(const FieldValues& request);
  List::Reply list(const List& request);
  Inspect::Reply inspect(const EntryId& id);
  DiskTotals totals();

  void set_limit(ByteCount limit);
  void clear();

  /// Hits are counted in memory, to keep writes off their path. This stores them.
  void save_hits();

  /// For a timer. Stores some, unless there has been a hit since the last call and they can wait.
  void save_hits_if_quiet();

 private:
  enum class IfAbsent : std::uint8_t { skip, create };

  /// Runs `action` under the lock with the catalog open, or gives a default-made result.
  template <class Action>
  auto with_catalog(Action action, IfAbsent absent = IfAbsent::skip);

  // These need the lock.
  std::filesystem::path database_path() const;
  ByteCount disk_used() const;
  void forget(Catalog& catalog, const EntryId& id);
  void write_hits(Catalog& catalog, std::size_t most = SIZE_MAX);
  void evict_down_to(Catalog& catalog, ByteCount bytes);
  void make_room(Catalog& catalog, ByteCount to_write);
  void close();
  void destroy();

  const std::filesystem::path path_;
  std::mutex mutex_;
  DiskPlan plan_;
  std::optional<Catalog> catalog_;
  Victims victims_;
  std::unordered_map<EntryId, Catalog::Hits> unsaved_hits_;
  bool had_hit_ = false;
  ByteCount writable_unmeasured_;  ///< How much may be written before the files are measured again.
};

}  // namespace jitkeep::store
