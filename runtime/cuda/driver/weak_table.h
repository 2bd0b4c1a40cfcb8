#pragma once

#include <memory>
#include <unordered_map>

#include "support/encoding/digest.h"
#include "support/process/fork_safety.h"

namespace jitkeep::gpu {

/// One value for each key, for as long as anyone else holds it. Thread-safe.
template <class Value>
class WeakTable {
 public:
  std::shared_ptr<const Value> find_or_add(const Digest& key, const auto& make) {
    const MutexLock lock(mutex_);
    if (values_.size() > 2 * size_after_sweep_) {
      std::erase_if(values_, [](const auto& known) { return known.second.expired(); });
      size_after_sweep_ = values_.size();
    }
    std::shared_ptr<const Value> value = values_[key].lock();
    if (!value) values_[key] = value = std::make_shared<const Value>(make());
    return value;
  }

 private:
  Mutex mutex_;
  std::unordered_map<Digest, std::weak_ptr<const Value>> values_ GUARDED_BY(mutex_);
  std::size_t size_after_sweep_ GUARDED_BY(mutex_) = 0;
};

}  // namespace jitkeep::gpu
