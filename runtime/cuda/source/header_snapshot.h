#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "jit/cuda/headers.h"
#include "support/process/fork_safety.h"

namespace jitkeep::gpu {

/// A program's own header files as it first found them, and the places where it found none. Code
/// that is evicted is sought or compiled again with these, and so is the same code. It only grows.
/// Thread-safe.
class HeaderSnapshot {
 public:
  /// For HeaderPlaces::kept.
  std::vector<KeptHeader> headers() const;

  /// Makes those of the lookups that it has no outcome of. Gives the number that it has then.
  std::size_t extend(const HeaderPlaces& places, std::string_view lookups);

 private:
  struct Outcome {
    std::shared_ptr<const Bytes> content;  ///< Null if nothing was there. Programs share it.
    Digest digest{};
    std::string identity{};
  };

  mutable Mutex mutex_;
  std::map<Lookup, Outcome> outcomes_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep::gpu
