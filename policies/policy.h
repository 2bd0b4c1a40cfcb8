#pragma once

#include <memory>
#include <optional>

#include "support/bytes.h"
#include "support/digest.h"
#include "support/time.h"

namespace jitkeep {

/// Decides which entry of a tier goes next. The tier decides when, and does the freeing.
///
/// A plain data structure: the caller serialises all calls, and none does I/O.
class EvictionPolicy {
 public:
  struct Item {
    Digest key;
    ByteCount size;
    Duration miss_cost{};  ///< What it would take to get the entry back.
  };

  EvictionPolicy() = default;
  EvictionPolicy(const EvictionPolicy&) = delete;
  EvictionPolicy& operator=(const EvictionPolicy&) = delete;
  virtual ~EvictionPolicy() = default;

  /// The key must not be present.
  virtual void insert(const Item& item) = 0;

  /// The entry was used. Hits are reported late, so an absent key is ignored.
  virtual void touch(const Digest& key) = 0;

  /// The entry left for a reason of the tier's own. An absent key is ignored.
  virtual void erase(const Digest& key) = 0;

  /// Chooses a victim and forgets it; nothing if there are no entries.
  virtual std::optional<Digest> evict() = 0;

  /// The policy's own memory for one entry, which the tier charges to its budget.
  virtual ByteCount bytes_per_entry() const = 0;
};

using PolicyFactory = std::unique_ptr<EvictionPolicy> (*)();

/// Evicts the entry that was used longest ago.
std::unique_ptr<EvictionPolicy> make_lru_policy();

}  // namespace jitkeep
