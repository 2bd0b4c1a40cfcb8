#include "cache/miss_history.h"

#include <algorithm>

#include "support/codec.h"

namespace jitkeep {

void MissHistory::record(const ReadableKey& key) {
  const ByteCount capacity = std::min(memory_.limit() / 16, 64_KiB);
  Record record{.key = encode(key), .charge = {}};
  const ByteCount size = heap_cost(record.key.capacity()) + ByteCount{sizeof record};
  if (size > capacity) return;
  record.charge = memory_.charge(size);

  const std::scoped_lock lock(mutex_);
  newest_first_.push_front(std::move(record));
  for (size_ += size; size_ > capacity; newest_first_.pop_back()) {
    size_ -= newest_first_.back().charge.size();
  }
}

std::vector<ReadableKey> MissHistory::related(const ReadableKey& key) {
  const std::scoped_lock lock(mutex_);
  std::vector<ReadableKey> keys;
  for (const Record& earlier : newest_first_) {
    auto candidate = decode<ReadableKey>(earlier.key);
    if (candidate.function == key.function || candidate.id.request == key.id.request) {
      keys.push_back(std::move(candidate));
    }
  }
  return keys;
}

void MissHistory::clear() {
  const std::scoped_lock lock(mutex_);
  newest_first_.clear();
  size_ = {};
}

}  // namespace jitkeep
