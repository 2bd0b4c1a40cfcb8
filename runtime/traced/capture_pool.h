// Who pays for a function's captured arrays.
//
// One that only the cache holds is charged to the memory tier. Three kinds are the function's own
// instead, like the rest of its closure: one that the program holds too, which costs nothing to
// keep, one on a GPU, and one so large that charging it would push the kernels out. Those must not
// pile up. So when the function has moved on to other arrays, and nobody else holds an old one any
// more, its earlier signatures are dropped.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <jitkeep/array.h>

#include "cache/memory/memory_tier.h"
#include "runtime/cuda/replicas.h"
#include "support/process/fork_safety.h"

namespace jitkeep {

class Capture {
 public:
  Capture(Array array, Charge charge);
  ~Capture();

  const Array& array() const { return array_; }
  ByteCount charged() const { return charge_.size(); }
  /// Of its elements, unless they are on a GPU.
  std::uint64_t checksum() const { return checksum_; }
  gpu::Replicas& replicas() const { return replicas_; }

 private:
  Charge charge_;
  Array array_;
  std::uint64_t checksum_;
  mutable gpu::Replicas replicas_;
};

using Captures = SlabVector<std::shared_ptr<const Capture>>;

/// For JITKEEP_VERIFY: describes the first that differs. Both must be of traces with one kernel.
std::optional<std::string> describe_change(const Captures& before, std::span<const Array> now);

/// One for each function. Thread-safe.
class CapturePool {
 public:
  /// Takes a new trace's captures. Those that equal the last trace's are shared with it, so that a
  /// thousand shapes do not keep a thousand copies of the same weights.
  Captures keep(std::vector<Array> arrays, MemoryTier& memory, OwnerIndex& signatures);

 private:
  std::shared_ptr<const Capture> adopt(Array array, bool affordable, MemoryTier& memory)
      REQUIRES(mutex_);
  bool holds_abandoned_array(const Captures& in_use) REQUIRES(mutex_);

  Mutex mutex_;
  std::vector<std::weak_ptr<const Capture>> latest_ GUARDED_BY(mutex_);
  std::vector<std::weak_ptr<const Capture>> uncharged_ GUARDED_BY(mutex_);
  ByteCount until_next_check_
      GUARDED_BY(mutex_);  ///< Of uncharged captures. It keeps the checks linear in all.
};

}  // namespace jitkeep
