#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "support/encoding/digest.h"
#include "support/memory/slab.h"

namespace jitkeep {

/// A number for each of some keys that have left a cache. It keeps only their fingerprints, and
/// forgets those with the lowest stamps when it runs short of room. So it is small, and now and
/// then wrong.
class GhostTable {
  struct Slot {
    std::uint32_t fingerprint = 0;  ///< Zero if it is free.
    std::uint32_t stamp = 0;
  };

 public:
  /// Compared as times are: they may wrap.
  using Stamp = std::uint32_t;

  /// At most, for each key that it was last asked to make room for.
  static constexpr ByteCount kBytesPerKey{2 * sizeof(Slot)};

  /// Grows or shrinks, in constant time on average.
  void make_room_for(std::size_t keys);

  void put(const Digest& key, Stamp stamp);
  std::optional<Stamp> stamp_of(const Digest& key);

  /// Gives the key's stamp, and forgets it.
  std::optional<Stamp> take(const Digest& key);

 private:
  using Bucket = std::array<Slot, 4>;

  Bucket& bucket_of(std::uint32_t fingerprint);
  Slot* find(const Digest& key);
  void place(Slot ghost);

  SlabVector<Bucket> buckets_;
};

}  // namespace jitkeep
