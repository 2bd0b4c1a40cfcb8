#include "runtime/cuda/source/lookup_index.h"

#include <utility>

namespace jitkeep::gpu {

LookupIndex::List LookupIndex::add(const Digest& request, std::string lookups) {
  for (List& known : of(request)) {
    if (*known == lookups) return std::move(known);
  }
  List list(new std::string(std::move(lookups)), [this, request](const std::string* dead) {
    delete dead;
    forget_dead_lists(request);
  });
  const MutexLock lock(mutex_);
  lists_.emplace(request, list);
  return list;
}

std::vector<LookupIndex::List> LookupIndex::of(const Digest& request) {
  std::vector<List> lists;
  const MutexLock lock(mutex_);
  for (auto [known, end] = lists_.equal_range(request); known != end; ++known) {
    if (List list = known->second.lock()) lists.push_back(std::move(list));
  }
  return lists;
}

void LookupIndex::forget_dead_lists(const Digest& request) {
  const MutexLock lock(mutex_);
  for (auto [known, end] = lists_.equal_range(request); known != end;) {
    known = known->second.expired() ? lists_.erase(known) : std::next(known);
  }
}

}  // namespace jitkeep::gpu
