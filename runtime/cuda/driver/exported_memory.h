#pragma once

#include <memory>

#include "runtime/cuda/driver/pending_work.h"
#include "support/process/fork_safety.h"

namespace jitkeep::gpu {

/// Memory that another library had, and has let go of. Its work on that may still be queued, on
/// streams that we cannot name. So the memory is kept until the whole context has been
/// synchronised, which is done for a batch at a time. Thread-safe.
class ExportedMemory {
 public:
  /// Keeps `owner`, and says whether a batch is full. It does not call the driver.
  bool add(std::shared_ptr<const void> owner, ByteCount size);

  /// Synchronises the context if anything is kept, and gives what may be dropped then.
  Holds take_after_synchronizing();

  /// Does not call the driver.
  void forget_all();

 private:
  Mutex mutex_;
  Holds owners_ GUARDED_BY(mutex_);
  ByteCount bytes_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep::gpu
