#pragma once

#include <vector>

#include <jitkeep/array.h>

#include "support/process/fork_safety.h"

namespace jitkeep::gpu {

class Context;

/// The copies of one host array that never changes, one for each context. Thread-safe.
class Replicas {
 public:
  /// The context must be entered.
  Array in(Context& context, const Array& original);

 private:
  Mutex mutex_;
  std::vector<Array> copies_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep::gpu
