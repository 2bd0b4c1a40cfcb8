#pragma once

#include <algorithm>

#include "support/bytes.h"

namespace jitkeep::store {

/// How a disk limit is shared out. RocksDB frees space only by compacting, and a compaction writes
/// its output before it deletes its input, so entries cannot have all of it:
///
///   | fixed files | entries | log, indexes, erased entries | compaction's output |
///   0                                                  high water             limit
class DiskPlan {
 public:
  explicit DiskPlan(ByteCount limit) : limit_(limit) {}

  ByteCount limit() const { return limit_; }

  /// No write may take the files above this.
  ByteCount high_water() const { return limit_ - headroom(); }
  /// Where reclaiming stops, so that the next writes need none.
  ByteCount low_water() const { return high_water() - std::min(working() / 8, 64_MiB); }

  /// For the records of all entries together.
  ByteCount capacity() const { return working() / 4 * 3; }
  /// Of those that the database holds. One is on disk twice while it moves, and several may move at
  /// once.
  ByteCount largest_record() const {
    return std::min(capacity() / 4, std::max(limit_ / 32, 128_KiB));
  }

  /// For a write buffer or a table file: small enough that a compaction fits in the headroom.
  ByteCount file_size() const { return std::clamp(limit_ / 128, kSmallestFile, 8_MiB); }

 private:
  /// The folders, RocksDB's manifest and option files, and the like.
  static constexpr ByteCount kFixedFiles = 48_KiB;
  static constexpr ByteCount kPartlyFilledBlocks = 8_KiB;
  /// RocksDB allows no smaller write buffer.
  static constexpr ByteCount kSmallestFile = 64_KiB;

  // Output is never larger than input, so half is always enough.
  ByteCount headroom() const {
    const ByteCount usual = std::max(limit_ / 8, file_size() * 32);
    return std::min(usual, (limit_ - kFixedFiles) / 2 + kPartlyFilledBlocks);
  }
  ByteCount working() const { return high_water() - kFixedFiles; }

  ByteCount limit_;
};

}  // namespace jitkeep::store
