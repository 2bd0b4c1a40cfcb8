#include "cache/server/leases.h"

namespace jitkeep::store {

std::unique_ptr<Leases::Lease> Leases::acquire(const EntryId& id, std::size_t slots,
                                               Duration patience) {
  std::unique_lock lock(mutex_);
  if (held_.size() < slots && held_.insert(id).second) return std::make_unique<Lease>(*this, id);
  released_.wait_for(lock, patience);
  return nullptr;
}

void Leases::release(const EntryId& id) {
  const std::scoped_lock lock(mutex_);
  held_.erase(id);
  released_.notify_all();
}

}  // namespace jitkeep::store
