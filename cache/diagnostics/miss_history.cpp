#include "cache/diagnostics/miss_history.h"

#include <algorithm>

#include "support/encoding/codec.h"

namespace jitkeep {
namespace {

constexpr int kMostOfOneFunction = 8;

}  // namespace

void MissHistory::record(const ReadableKey& key) {
  const ByteCount capacity = std::min(memory_.limit() / 16, 64_KiB);
  Record record{hash_of(key.function), key.id.request, encode(key), {}};
  const ByteCount size = heap_cost(record.key.capacity()) + ByteCount{sizeof record};
  if (size > capacity) return;
  record.charge = memory_.charge(size);

  const MutexLock lock(mutex_);
  int of_function = 1;
  const auto oldest = std::ranges::find_if(newest_first_, [&](const Record& earlier) {
    return earlier.function == record.function && ++of_function > kMostOfOneFunction;
  });
  if (oldest != newest_first_.end()) {
    size_ -= oldest->charge.size();
    newest_first_.erase(oldest);
  }
  newest_first_.push_front(std::move(record));
  for (size_ += size; size_ > capacity; newest_first_.pop_back()) {
    size_ -= newest_first_.back().charge.size();
  }
}

std::vector<ReadableKey> MissHistory::related(const ReadableKey& key) {
  const MutexLock lock(mutex_);
  std::vector<ReadableKey> keys;
  const std::uint64_t function = hash_of(key.function);
  for (const Record& earlier : newest_first_) {
    if (earlier.function == function || earlier.request == key.id.request)
      keys.push_back(decode<ReadableKey>(earlier.key));
  }
  return keys;
}

void MissHistory::clear(std::string_view function) {
  const MutexLock lock(mutex_);
  std::erase_if(newest_first_, [hash = hash_of(function)](const Record& record) {
    return record.function == hash;
  });
  size_ = {};
  for (const Record& record : newest_first_) size_ += record.charge.size();
}

void MissHistory::clear() {
  const MutexLock lock(mutex_);
  newest_first_.clear();
  size_ = {};
}

}  // namespace jitkeep
