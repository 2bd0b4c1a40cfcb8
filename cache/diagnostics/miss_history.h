#pragma once

#include <deque>
#include <vector>

#include "cache/key.h"
#include "cache/memory/memory_tier.h"
#include "support/process/fork_safety.h"

namespace jitkeep {

/// The keys of each function's latest misses, so that the next can be explained with or without a
/// disk tier. Charged to the memory tier, of which it takes a sixteenth at most. Thread-safe.
class MissHistory {
 public:
  explicit MissHistory(MemoryTier& memory) : memory_(memory) {}

  void record(const ReadableKey& key);

  /// The recorded keys with its function or its request, newest first.
  std::vector<ReadableKey> related(const ReadableKey& key);

  void clear();
  void clear(std::string_view function);

 private:
  struct Record {
    std::uint64_t function;  ///< The hash of its name.
    Digest request;
    Bytes key;
    Charge charge;
  };

  MemoryTier& memory_;
  Mutex mutex_;
  std::deque<Record> newest_first_ GUARDED_BY(mutex_);
  ByteCount size_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep
