#pragma once

#include <memory>
#include <vector>

#include "runtime/cuda/driver/driver.h"
#include "support/process/fork_safety.h"

namespace jitkeep::gpu {

/// Modules and memory that some work on the GPU uses.
using Holds = std::vector<std::shared_ptr<const void>>;

/// Our launches in one context that may not have finished, and what they hold. Each has an event:
/// its stream cannot be asked later, as the program may have destroyed it. Thread-safe, and what is
/// held is never dropped under the lock.
class PendingWork {
 public:
  /// Keeps the holds until all that is now in the stream has finished. `fresh` is the memory that
  /// was allocated for this work. If it throws, the caller still has the holds.
  void add(Stream stream, Holds&& holds, ByteCount fresh);

  /// Lets go of what has finished.
  void collect();

  /// A host that runs far ahead of the GPU would fill it with results that were long since dropped.
  /// This waits for earlier work of the stream while that has much fresh memory.
  void limit_run_ahead(Stream stream);

  /// For the work that holds `held`, or for all of it if that is null.
  void wait(const void* held = nullptr);

  /// Does not call the driver.
  void forget_all();

 private:
  struct Work {
    Stream stream;  ///< Only ever compared.
    Event done;
    Holds holds;
    ByteCount fresh;
  };

  Event take_event();

  Mutex mutex_;
  std::vector<Work> oldest_first_ GUARDED_BY(mutex_);
  std::vector<Event> spare_events_ GUARDED_BY(mutex_);
  std::size_t size_after_collection_ GUARDED_BY(mutex_) = 0;
  ByteCount fresh_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep::gpu
