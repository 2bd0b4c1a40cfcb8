// The memory tier: entries by key, signatures that lead to them, and one byte budget over both.
//
// An entry is any object under a digest. Entries are found under the lock and shared by reference
// count, so one that is evicted lives until its last user is done, and until then it can still be
// found. A signature is found with no lock and held with a hazard pointer. It keeps its entry's
// object alive and leaves when the entry does, or its owner, or on its own when signatures crowd
// out entries. A pinned entry is out of the policy's reach.
//
// Invariants:
//   - Bytes are charged before they are taken and refunded when they are really freed. The total
//     passes the limit only when nothing is left to evict.
//   - Nothing is destroyed under the lock.
//   - A hit log may name a signature that has been unlinked, never one that has been freed: hits
//     are logged under the hazard, and `take_garbage` drains all logs after it has read the
//     hazards.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cache/memory/budget.h"
#include "cache/memory/evicted_in_use.h"
#include "cache/memory/eviction_cause.h"
#include "cache/memory/memory_entry.h"
#include "cache/memory/readers.h"
#include "cache/memory/signature_table.h"
#include "policies/ghost_table.h"
#include "policies/ranking.h"
#include "support/log.h"
#include "support/memory/slab.h"
#include "support/non_copyable.h"
#include "support/process/fork_safety.h"

namespace jitkeep {

/// Thread-safe. It must outlive every charge, guard, pin and entry object that it gave out.
class MemoryTier {
 public:
  struct Limits {
    ByteCount bytes = ByteCount::unlimited();
    std::uint64_t entries = std::numeric_limits<std::uint64_t>::max();
  };

  struct Options {
    Limits limits = {};
    Policy policy;
    Log log = Log(LogLevel::warn);
    bool charges_history = true;  ///< Not where the budget is of another memory than the host's.
  };

  struct Totals {
    std::uint64_t hits = 0;
    std::uint64_t evictions = 0;
    std::uint64_t entries = 0;
    std::uint64_t signatures = 0;
    std::uint64_t pinned = 0;
    ByteCount used;
    ByteCount history;  ///< Part of `used`.
    ByteCount peak;     ///< Of `used`.
    std::string policy;
  };

  /// Keeps a signature, and so its entry's object, alive. One at a time for each thread and tier.
  class ReadGuard : NonCopyable {
   public:
    ReadGuard(MemoryTier& tier, const SignatureKey& key)
        : tier_(tier), reader_(tier.reader()), signature_(tier.table_.find(key, reader_.hazard)) {
      if (signature_ != nullptr && reader_.log_hit(signature_)) tier.offer_hits(reader_);
    }
    ~ReadGuard() {
      reader_.hazard.store(nullptr, std::memory_order_release);
      // A request that arrives between these two lines waits for the next call or collection.
      if (reader_.delays_free.load(std::memory_order_relaxed)) tier_.collect_after_read(reader_);
    }

    explicit operator bool() const { return signature_ != nullptr; }
    template <class Derived>
    const Derived& as() const {
      return static_cast<const Derived&>(*signature_);
    }

   private:
    MemoryTier& tier_;
    Reader& reader_;
    Signature* signature_;
  };

  /// Keeps an entry from being evicted or cleared, whatever the limits.
  class Pin : NonCopyable {
   public:
    /// Makes the object an entry if need be.
    Pin(MemoryTier& tier, const Digest& key, std::shared_ptr<const CachedObject> object);
    ~Pin() { tier_.unpin(entry_); }

   private:
    MemoryTier& tier_;
    MemoryEntry& entry_;
  };

  explicit MemoryTier(Options options);
  ~MemoryTier() { remove_all(); }

  /// The hit path. It never waits, and writes only memory of the calling thread.
  ReadGuard read(const SignatureKey& key) { return {*this, key}; }

  /// Whether `read` would find it. It counts no hit.
  bool has_signature(const SignatureKey& key);

  /// An object that was evicted but is still in use becomes an entry again.
  std::shared_ptr<const CachedObject> find(const Digest& key);

  /// Evicts until `size` fits, then charges it. More than the whole limit evicts nothing.
  Charge charge(ByteCount size) { return charge(size, nullptr); }

  /// As `charge`, plus the tier's own bookkeeping for one entry.
  Charge charge_entry(ByteCount size);

  /// Keeps the object unless there can be no room for it or the key is present.
  void insert(const Digest& key, std::shared_ptr<const CachedObject> object, Duration miss_cost);

  /// Says whether a signature is to take the place of what has its key, which may be null. It runs
  /// under the lock.
  using Replaces = std::function<bool(const Signature* present)>;
  static bool is_absent(const Signature* present) { return present == nullptr; }

  /// Charges and keeps the signature, unless `replaces` refuses, its entry is gone, or the two
  /// cannot fit together. `size` is its own memory; `shared` is what it keeps alive under other
  /// charges.
  void link(std::unique_ptr<Signature> signature, OwnerIndex& owner, ByteCount size,
            ByteCount shared = {}, const Replaces& replaces = is_absent);

  /// Makes the entry one of the owner's, as `link` does too. An absent key is ignored.
  void assign(const Digest& key, OwnerIndex& owner);

  void unlink_all(OwnerIndex& owner);

  /// Must be called before the index is destroyed.
  void forget(OwnerIndex& owner);

  // These count no eviction, and leave pinned entries. What is in use is freed when its user is
  // done.
  void erase(const Digest& key);
  void clear();
  /// The owner's signatures, and those of its entries that no other's lead to.
  void clear(OwnerIndex& owner);

  /// Evicts down to them. Gives the number of entries and signatures that had to go.
  std::uint64_t set_limits(Limits limits);

  /// Keeps the entries, as far as they fit beside its history.
  void set_policy(Policy policy);

  /// Lets time pass. An entry is idle once it has gone unused for two whole ticks.
  void tick();

  /// Evicts until no more than `target` is kept; for the cause `idle`, only entries that are. Gives
  /// the number that went.
  std::uint64_t evict_down_to(ByteCount target, EvictionCause cause = EvictionCause::evicted) {
    return evict_to({.limits = {.bytes = target}, .cause = cause}).count;
  }

  /// It remembers about as many keys as it holds, and now and then it is wrong.
  EvictionCause why_absent(const Digest& key);

  /// The limits at the latest eviction, with the count only if that was reached.
  std::optional<Limits> limits_that_evicted();

  /// What a key takes of the limit: its entry's bytes, and its share of those that belong to no
  /// entry. Nothing if its object is gone.
  std::optional<EvictionPolicy::Entry> access_of(const Digest& key);

  ByteCount limit() const { return budget_.limit(); }
  ByteCount used() const { return budget_.used(); }
  ByteCount kept() const { return budget_.kept(); }  ///< Without what is too large to keep.
  Totals totals();

 private:
  using Entries = SlabMap<Digest, MemoryEntry>;

  struct Garbage {
    std::vector<std::shared_ptr<const CachedObject>> objects;
    std::vector<std::unique_ptr<Signature>> signatures;
  };

  /// The tier's lock. Once it is released, it frees what has been removed.
  class JITKEEP_LOCKING(scoped_lockable) CollectingLock : NonCopyable {
   public:
    explicit CollectingLock(MemoryTier* tier) JITKEEP_LOCKING(acquire_capability(tier->mutex_))
        : tier_(tier) {
      tier->mutex_.lock();
    }
    ~CollectingLock() JITKEEP_LOCKING(release_capability()) {
      const Garbage garbage = tier_->take_garbage();
      tier_->mutex_.unlock();
    }

   private:
    MemoryTier* tier_;
  };

  struct Goal {
    Limits limits;
    EvictionCause cause = EvictionCause::evicted;
    const Digest* spared = nullptr;  ///< The entry under it goes last.
  };

  struct Evicted {
    std::uint64_t count = 0;
    bool is_enough = false;
  };

  Reader& reader() {
    Reader* const mine = readers_.mine();
    return mine != nullptr ? *mine : add_reader();
  }
  Reader& add_reader();
  void offer_hits(Reader& reader);
  void collect() { const CollectingLock lock(this); }
  void collect_after_read(Reader& reader) noexcept;
  Charge charge(ByteCount size, const Digest* spared);
  Evicted evict_to(const Goal& goal);
  std::uint64_t enforce_limits();
  MemoryEntry& pin(const Digest& key, std::shared_ptr<const CachedObject> object);
  void unpin(MemoryEntry& entry) noexcept;
  void remove_all();

  MemoryEntry* entry_at(const Digest& key) REQUIRES(mutex_);
  ByteCount history_per_entry() const REQUIRES(mutex_);
  bool could_fit(ByteCount size) const REQUIRES(mutex_);
  bool can_keep(const CachedObject& object) const REQUIRES(mutex_);
  bool is_in_use(const MemoryEntry& entry) const REQUIRES(mutex_);
  MemoryEntry* entry_to_join(const Signature& signature, ByteCount size, const Replaces& replaces)
      REQUIRES(mutex_);
  MemoryEntry& add(const Digest& key, std::shared_ptr<const CachedObject> object,
                   Duration miss_cost, Charge history) REQUIRES(mutex_);
  void charge_history(MemoryEntry& entry) REQUIRES(mutex_);
  void note_use(MemoryEntry& entry) REQUIRES(mutex_);
  void apply_hit(Signature& signature);
  void drain_hits() REQUIRES(mutex_);
  bool evict_one(const Goal& goal) REQUIRES(mutex_);
  MemoryEntry* next_victim(const Digest* spared) REQUIRES(mutex_);
  MemoryEntry* next_idle_victim() REQUIRES(mutex_);
  void evict(MemoryEntry& entry, EvictionCause cause) REQUIRES(mutex_);
  void reject(const Digest& key, const std::shared_ptr<const CachedObject>& object,
              Duration miss_cost) REQUIRES(mutex_);
  void remember(const Digest& key, EvictionCause cause) REQUIRES(mutex_);
  void remove(MemoryEntry& entry) REQUIRES(mutex_);
  void unlink(Signature& signature) REQUIRES(mutex_);
  /// All that was removed, but for the signatures that a thread is reading.
  Garbage take_garbage() REQUIRES(mutex_);

  // First, so that it outlives the charges below.
  alignas(64) Budget budget_;
  const bool charges_history_;

  // What hits read is kept apart from what misses write. Changing these two needs the lock.
  alignas(64) SignatureTable table_;
  Readers readers_;

  alignas(64) Mutex mutex_;
  std::uint64_t max_entries_ GUARDED_BY(mutex_);
  Entries entries_ GUARDED_BY(mutex_);
  Ranking ranking_ GUARDED_BY(mutex_);
  EvictedInUse evicted_in_use_ GUARDED_BY(mutex_);
  GhostTable evicted_keys_ GUARDED_BY(mutex_);
  GhostTable::Stamp eviction_clock_ GUARDED_BY(mutex_) = 0;
  /// Owns them. Least recently used first.
  IntrusiveList<Signature, ByAge> signatures_ GUARDED_BY(mutex_);
  Garbage garbage_ GUARDED_BY(mutex_);
  // Sums over the entries.
  ByteCount object_bytes_ GUARDED_BY(mutex_);
  ByteCount history_bytes_ GUARDED_BY(mutex_);
  ByteCount signature_bytes_ GUARDED_BY(mutex_);
  ByteCount pinned_bytes_ GUARDED_BY(mutex_);
  std::uint64_t pinned_ GUARDED_BY(mutex_) = 0;
  std::uint32_t ticks_ GUARDED_BY(mutex_) = 0;
  std::uint64_t entry_hits_ GUARDED_BY(mutex_) = 0;
  std::uint64_t evictions_ GUARDED_BY(mutex_) = 0;
  std::optional<Limits> limits_that_evicted_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep
