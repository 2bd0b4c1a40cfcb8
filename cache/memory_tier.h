// The memory tier: entries by content, shortcuts to them, and one byte budget over both.
//
// An entry is any object under a digest. Entries are found under the lock and shared by reference
// count, so one that is evicted lives until its last user is done, and until then it can still be
// found. A shortcut is found with no lock and held with a hazard pointer. It keeps its entry's
// object alive and leaves when the entry does, or its owner, or on its own when shortcuts crowd out
// entries.
//
// Invariants:
//   - Bytes are charged before they are taken and refunded when they are really freed. The total
//     passes the limit only when nothing is left to evict.
//   - Nothing is destroyed under the lock.
//   - A hit log may name a shortcut that has been unlinked, never one that has been freed: hits
//     are logged under the hazard, and `collect` drains all logs after it has read the hazards.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "cache/budget.h"
#include "cache/readers.h"
#include "cache/shortcut.h"
#include "cache/shortcut_table.h"
#include "policies/policy.h"
#include "support/slab.h"

namespace jitkeep {

/// The base of an entry's object, and the holder of its charge.
class Resident {
 public:
  explicit Resident(Charge charge) : charge_(std::move(charge)) {}
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  virtual ~Resident() = default;

  ByteCount charged() const { return charge_.size(); }

 private:
  Charge charge_;
};

/// Thread-safe. It must outlive every charge, pin and entry object that it gave out.
class MemoryTier {
 public:
  struct Limits {
    ByteCount bytes = ByteCount::unlimited();
    std::uint64_t entries = std::numeric_limits<std::uint64_t>::max();
  };

  struct Totals {
    std::uint64_t hits = 0;
    std::uint64_t evictions = 0;
    std::uint64_t entries = 0;
    std::uint64_t shortcuts = 0;
    ByteCount used;
  };

  /// Keeps a shortcut, and so its entry's object, alive. One at a time for each thread and tier.
  class Pin {
   public:
    Pin(MemoryTier& tier, const ShortcutKey& key)
        : tier_(tier), reader_(tier.reader()), shortcut_(tier.table_.find(key, reader_.hazard)) {
      if (shortcut_ != nullptr && reader_.log_hit(shortcut_)) tier.offer_hits(reader_);
    }
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin() {
      reader_.hazard.store(nullptr, std::memory_order_release);
      // A request that arrives between these two lines waits for the next call or collection.
      if (reader_.delays_free.load(std::memory_order_relaxed)) tier_.collect_after_pin(reader_);
    }

    explicit operator bool() const { return shortcut_ != nullptr; }
    template <class Derived>
    const Derived& as() const {
      return static_cast<const Derived&>(*shortcut_);
    }

   private:
    MemoryTier& tier_;
    Reader& reader_;
    Shortcut* shortcut_;
  };

  MemoryTier(Limits limits, PolicyFactory make_policy);
  MemoryTier(const MemoryTier&) = delete;
  MemoryTier& operator=(const MemoryTier&) = delete;
  ~MemoryTier() { clear(); }

  /// The hit path. It never waits, and writes only memory of the calling thread.
  Pin pin(const ShortcutKey& key) { return {*this, key}; }

  /// An object that was evicted but is still in use becomes an entry again.
  std::shared_ptr<const Resident> find(const Digest& key);

  /// Evicts until `size` fits, then charges it. More than the whole limit evicts nothing.
  Charge charge(ByteCount size);

  /// As `charge`, plus the tier's own bookkeeping for one entry.
  Charge charge_entry(ByteCount size) { return charge(size + bytes_per_entry_); }

  /// Keeps the object unless it is above the limit or the key is present.
  void insert(const Digest& key, std::shared_ptr<const Resident> object, Duration miss_cost);

  /// Does not count as an eviction. An absent key is ignored.
  void erase(const Digest& key);

  /// Charges and keeps the shortcut, unless it is present, its entry is gone, or the two cannot
  /// fit together. `size` is its own memory; `shared` is what it keeps alive under other charges.
  void link(std::unique_ptr<Shortcut> shortcut, OwnedShortcuts& owner, ByteCount size,
            ByteCount shared = {});

  /// Must be called before the list is destroyed.
  void unlink_all(OwnedShortcuts& owner);

  /// What is in use is freed when its user is done.
  void clear();

  ByteCount limit() const { return budget_.limit(); }
  ByteCount used() const { return budget_.used(); }
  Totals totals();

 private:
  struct Entry {
    std::shared_ptr<const Resident> object;
    Duration miss_cost{};
    IntrusiveList<Shortcut, ByEntry> shortcuts;
  };
  /// An object that only its users keep alive.
  struct Stray {
    std::weak_ptr<const Resident> object;
    Duration miss_cost{};
  };
  using Entries = SlabMap<Digest, Entry>;
  using Lock = std::unique_lock<std::mutex>;

  Reader& reader() {
    Reader* const mine = readers_.mine();
    return mine != nullptr ? *mine : enrol();
  }
  Reader& enrol();
  void offer_hits(Reader& reader);
  void collect_after_pin(Reader& reader) noexcept;
  bool evict_one();

  // These need the lock.
  void apply_hit(Shortcut& shortcut);
  void drain_hits();
  bool evict_entry();
  void remove(Entries::iterator entry);
  void add_stray(const Digest& key, Stray stray);
  void forget_dead_strays();
  void unlink(Shortcut& shortcut);
  /// Releases the lock, then frees all garbage that no thread has pinned.
  void collect(Lock lock);

  // First, so that it outlives the charges below.
  alignas(64) Budget budget_;
  const std::uint64_t max_entries_;
  const PolicyFactory make_policy_;

  // What hits read is kept apart from what misses write.
  alignas(64) ShortcutTable table_;
  Readers readers_;

  alignas(64) std::mutex mutex_;
  std::unique_ptr<EvictionPolicy> policy_;
  const ByteCount bytes_per_entry_;
  Entries entries_;
  ByteCount entry_bytes_;
  SlabMap<Digest, Stray> strays_;
  std::size_t strays_after_sweep_ = 0;
  IntrusiveList<Shortcut, ByAge> shortcuts_;  ///< Owns them. Least recently used first.
  std::vector<std::unique_ptr<Shortcut>> unlinked_;
  std::vector<std::shared_ptr<const Resident>> removed_;
  std::uint64_t entry_hits_ = 0;
  std::uint64_t evictions_ = 0;
};

}  // namespace jitkeep
