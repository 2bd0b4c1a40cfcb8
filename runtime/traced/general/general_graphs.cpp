#include "runtime/traced/general/general_graphs.h"

#include <algorithm>
#include <utility>

namespace jitkeep {

GeneralGraphs::Pointer GeneralGraphs::find(const Key& key) {
  const MutexLock lock(mutex_);
  const auto found = records_.find(key);
  if (found == records_.end()) return nullptr;
  by_age_.push_back(found->second);
  return found->second.graph;
}

GeneralGraphs::Pointer GeneralGraphs::exchange(const Key& key, const Pointer& expected,
                                               Pointer next) {
  MutexLock lock(mutex_);
  const auto [place, is_new] = records_.try_emplace(key);
  Record& record = place->second;
  if (!is_new && record.graph != expected) return record.graph;
  if (!is_new) bytes_ -= record.graph->charged();
  bytes_ += next->charged();
  record.key = &place->first;
  record.graph = next;
  by_age_.push_back(record);
  lock.unlock();
  shrink(room());
  return next;
}

ByteCount GeneralGraphs::room() const { return std::min(memory_.limit() / 16, 16_MiB); }

void GeneralGraphs::shrink(ByteCount room) {
  const MutexLock lock(mutex_);
  while (bytes_ > room) erase(by_age_.front());
}

void GeneralGraphs::clear(const std::string& function) {
  const MutexLock lock(mutex_);
  auto next = records_.lower_bound({function, {}});
  while (next != records_.end() && next->first.first == function) erase((next++)->second);
}

void GeneralGraphs::erase(Record& record) {
  bytes_ -= record.graph->charged();
  IntrusiveList<Record, ByAge>::remove(record);
  records_.erase(Key(*record.key));
}

}  // namespace jitkeep
