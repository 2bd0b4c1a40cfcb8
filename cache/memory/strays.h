#pragma once

#include <memory>

#include "cache/memory/memory_entry.h"
#include "support/memory/slab.h"

namespace jitkeep {

/// Objects that are no entries, but that their users keep alive. Not thread-safe.
class Strays {
 public:
  struct Found {
    std::shared_ptr<const Resident> object;
    Duration miss_cost{};
  };

  void add(const Digest& key, const std::shared_ptr<const Resident>& object, Duration miss_cost) {
    if (strays_.size() > 2 * size_after_sweep_) forget_dead();
    strays_[key] = {.object = object, .miss_cost = miss_cost};
  }

  /// The object is null if there is none. Its last user may leave at any time, and so leave it to
  /// the caller to destroy.
  Found find(const Digest& key) const {
    const auto found = strays_.find(key);
    if (found == strays_.end()) return {};
    return {.object = found->second.object.lock(), .miss_cost = found->second.miss_cost};
  }

  void erase(const Digest& key) { strays_.erase(key); }

  void forget_dead() {
    std::erase_if(strays_, [](const auto& stray) { return stray.second.object.expired(); });
    strays_.rehash(0);
    size_after_sweep_ = strays_.size();
  }

 private:
  struct Stray {
    std::weak_ptr<const Resident> object;
    Duration miss_cost{};
  };

  SlabMap<Digest, Stray> strays_;
  std::size_t size_after_sweep_ = 0;
};

}  // namespace jitkeep
