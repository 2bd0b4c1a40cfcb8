#pragma once

#include <memory>

#include "cache/memory/memory_entry.h"
#include "support/memory/slab.h"

namespace jitkeep {

/// Objects that are no entries, but that their users keep alive. Not thread-safe.
class EvictedInUse {
 public:
  struct Found {
    std::shared_ptr<const CachedObject> object;
    Duration miss_cost{};
  };

  void add(const Digest& key, const std::shared_ptr<const CachedObject>& object,
           Duration miss_cost) {
    if (evicted_in_use_.size() > 2 * size_after_sweep_) forget_dead();
    evicted_in_use_[key] = {.object = object, .miss_cost = miss_cost};
  }

  /// The object is null if there is none. Its last user may leave at any time, and so leave it to
  /// the caller to destroy.
  Found find(const Digest& key) const {
    const auto found = evicted_in_use_.find(key);
    if (found == evicted_in_use_.end()) return {};
    return {.object = found->second.object.lock(), .miss_cost = found->second.miss_cost};
  }

  void erase(const Digest& key) { evicted_in_use_.erase(key); }

  void forget_dead() {
    std::erase_if(evicted_in_use_,
                  [](const auto& evicted) { return evicted.second.object.expired(); });
    evicted_in_use_.rehash(0);
    size_after_sweep_ = evicted_in_use_.size();
  }

 private:
  struct Evicted {
    std::weak_ptr<const CachedObject> object;
    Duration miss_cost{};
  };

  SlabMap<Digest, Evicted> evicted_in_use_;
  std::size_t size_after_sweep_ = 0;
};

}  // namespace jitkeep
