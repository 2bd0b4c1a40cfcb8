#pragma once

#include <atomic>
#include <map>
#include <optional>

#include "runtime/cuda/driver/driver.h"
#include "support/process/fork_safety.h"

namespace jitkeep::gpu {

/// Device memory in one context. Freeing a block stalls the device, so some are kept for reuse. No
/// work uses an idle block, so any stream may have it. Thread-safe.
///
/// The room for idle blocks grows whenever a freed one is needed again, so a steady loop settles.
class DeviceHeap {
 public:
  struct Block {
    DeviceAddress address = 0;
    ByteCount size;
  };

  /// Throws ErrorCode::gpu_out_of_memory.
  Block allocate(ByteCount size);
  /// Frees one idle block if they take more than `keep`. Says whether it did.
  bool free_one_idle(ByteCount keep);

  // These do not call the driver.
  std::optional<Block> reuse(ByteCount size);
  /// Says whether too much is idle now.
  bool give_back(const Block& block);
  ByteCount most_idle();
  void forget_demand();
  ByteCount total() const { return {total_.load()}; }

 private:
  using Idle = std::multimap<ByteCount, DeviceAddress>;

  ByteCount idle_limit() const REQUIRES(mutex_);
  Block take(Idle::iterator idle) REQUIRES(mutex_);

  std::atomic<std::uint64_t> total_ = 0;
  Mutex mutex_;
  Idle idle_ GUARDED_BY(mutex_);
  ByteCount idle_bytes_ GUARDED_BY(mutex_);
  std::map<ByteCount, std::size_t> freed_ GUARDED_BY(mutex_);  ///< How many, by size class.
  ByteCount needed_again_ GUARDED_BY(mutex_);
  ByteCount most_in_use_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep::gpu
