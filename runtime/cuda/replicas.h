#pragma once

#include <mutex>
#include <vector>

#include <jitkeep/array.h>

namespace jitkeep::gpu {

class Context;

/// The copies of one host array that never changes, one for each context. Thread-safe.
class Replicas {
 public:
  /// The context must be entered.
  Array in(Context& context, const Array& original);

 private:
  std::mutex mutex_;
  std::vector<Array> copies_;
};

}  // namespace jitkeep::gpu
