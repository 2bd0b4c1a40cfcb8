#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "cache/disk/server/disk_evictor.h"
#include "cache/disk/server/disk_plan.h"
#include "cache/disk/server/storage.h"
#include "support/threads/mutex.h"

namespace jitkeep::store {

/// A sealed artifact, or else the file that holds it.
struct StoredArtifact {
  Bytes bytes;
  UniqueFd file{};
};

/// The stored entries, held under the disk limit. Thread-safe.
///
/// Its limit is the largest under which its entries were stored. A writer's smaller one is a quota,
/// and it evicts the entries within that to stay under it. A writer that names none has the
/// store's.
class BoundedStore {
 public:
  /// A large entry whose artifact comes in parts. For one thread.
  class Upload {
   public:
    Upload(BoundedStore& store, Catalog::Packed entry, ByteCount artifact_size, ByteCount quota);
    ~Upload();

    /// Says whether that was the last part, and so the entry is stored.
    bool append(ByteView part);

   private:
    BoundedStore& store_;
    Catalog::Packed entry_;
    const ByteCount artifact_size_;
    const ByteCount quota_;
    ByteCount received_;
    ByteCount reserved_;
    ArtifactFiles::Draft draft_;
  };

  struct Contents {
    StoredArtifact artifact;
    std::string ir;
  };

  /// `path` is the store's folder.
  explicit BoundedStore(std::filesystem::path path, Mode mode = Mode::read_write);

  /// Counts a hit.
  std::optional<StoredArtifact> fetch(const EntryId& id);

  // False or null if the entry is too large for the limit.
  bool put(Put entry, std::optional<ByteCount> writers_limit = {});
  std::unique_ptr<Upload> begin_upload(PutLarge entry, std::optional<ByteCount> writers_limit = {});

  void erase(std::span<const EntryId> ids);
  Compact::Reply compact(std::uint32_t step);

  Related::Reply related(const Related& request);
  FieldValues::Reply values(const FieldValues& request);
  List::Reply list(const List& request);
  std::optional<Contents> inspect(const EntryId& id);
  DiskTotals totals();

  ByteCount limit();
  /// Evicts what does not fit.
  void set_limit(ByteCount limit);
  void clear();

  /// Hits are counted in memory, to keep writes off their path. This stores them.
  void save_hits();

  /// For a timer. Stores some, unless there has been a hit since the last call and they can wait.
  void save_hits_if_idle();

  /// Leaves nothing in the write-ahead log, where the loss of an end would go unnoticed.
  void flush();

 private:
  using Need = Storage::Need;

  /// Runs `action` under the lock with the catalog open, or gives a default-made result.
  template <class Action>
  auto with_catalog(Need need, Action action);
  /// The same for work that nobody waits for, and only if the catalog is open for writing.
  template <class Action>
  bool try_maintenance(Action action);

  /// Takes on the writer's limit if that is larger. Gives the entry's quota, if it is small enough.
  std::optional<ByteCount> admit(ByteCount size, const DiskPlan& own);

  void change_limit(ByteCount limit) REQUIRES(mutex_);
  ByteCount disk_used() const REQUIRES(mutex_);
  std::optional<StoredArtifact> find(const Catalog& catalog, const EntryId& id) const
      REQUIRES(mutex_);
  void forget(Catalog& catalog, const EntryId& id) REQUIRES(mutex_);
  void write_hits(Catalog& catalog, std::size_t most = SIZE_MAX) REQUIRES(mutex_);
  void evict_for(Catalog& catalog, ByteCount to_write, ByteCount quota = Catalog::kNoQuota)
      REQUIRES(mutex_);
  void evict_down_to(Catalog& catalog, ByteCount bytes, ByteCount quota = Catalog::kNoQuota)
      REQUIRES(mutex_);
  void make_room_within(Catalog& catalog, ByteCount to_write, ByteCount quota) REQUIRES(mutex_);
  void make_room(Catalog& catalog, ByteCount to_write) REQUIRES(mutex_);
  void reset() REQUIRES(mutex_);

  const std::filesystem::path path_;
  const Mode mode_;
  PlainMutex mutex_;
  DiskPlan plan_ GUARDED_BY(mutex_);
  bool limit_is_saved_ GUARDED_BY(mutex_) = true;
  Storage storage_ GUARDED_BY(mutex_);
  std::map<ByteCount, DiskEvictor> evictors_ GUARDED_BY(mutex_);  ///< By quota.
  std::unordered_map<EntryId, Catalog::Hits> unsaved_hits_ GUARDED_BY(mutex_);
  bool had_hit_ GUARDED_BY(mutex_) = false;
  bool has_erased_ GUARDED_BY(mutex_) = false;  ///< Since the last compaction.
  /// What unfinished uploads have taken.
  BytesByQuota uploading_ GUARDED_BY(mutex_);
  /// How much may be written before the files are measured again.
  ByteCount writable_unmeasured_ GUARDED_BY(mutex_);
  ByteCount quota_unmeasured_ GUARDED_BY(mutex_);  ///< The same, for writers with a quota.
};

}  // namespace jitkeep::store
