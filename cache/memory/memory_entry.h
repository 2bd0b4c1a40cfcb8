#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "cache/memory/budget.h"
#include "cache/memory/signature.h"
#include "policies/ranking.h"

namespace jitkeep {

/// The base of an entry's object, and the holder of its charge. Its destructor is its eviction.
class CachedObject {
 public:
  explicit CachedObject(Charge charge) : charge_(std::move(charge)) {}
  virtual ~CachedObject() = default;

  ByteCount charged() const { return charge_.size(); }
  const Charge& charge() const { return charge_; }
  /// Its machine code, if a profiler could meet that.
  virtual ByteView code() const { return {}; }

 private:
  Charge charge_;
};

/// The memory tier's record of one key. It is ranked unless pinned. Guarded by the tier's lock.
struct MemoryEntry : Ranking::Member, ListHook<ByOwner> {
  /// All that its eviction gives back.
  ByteCount bytes() const { return size + history.size() + signature_bytes; }

  std::shared_ptr<const CachedObject> object;
  Charge history;  ///< Its share of the policy's memory.
  IntrusiveList<Signature, ByEntry> signatures;
  ByteCount signature_bytes;
  std::uint32_t pins = 0;
  std::uint32_t last_used = 0;  ///< In the tier's ticks.
};

/// What the tier has for one owner, such as a function. Guarded by the tier's lock.
struct OwnerIndex {
  IntrusiveList<Signature, ByOwner> signatures;  ///< They go when it goes.
  IntrusiveList<MemoryEntry, ByOwner> entries;   ///< Those that it asked for last. They stay.
};

}  // namespace jitkeep
