#include "cache/server/leases.h"

#include <algorithm>

#include "support/machine.h"

namespace jitkeep::store {

std::unique_ptr<Leases::Lease> Leases::acquire(const EntryId& id, pid_t asker,
                                               std::optional<std::size_t> slots,
                                               Duration patience) {
  std::unique_lock lock(mutex_);
  if (!holders_.contains(id) && (!slots || has_free_slot(*slots))) {
    holders_.emplace(id, Holder{.pid = asker, .takes_slot = slots.has_value()});
    return std::make_unique<Lease>(*this, id);
  }
  released_.wait_for(lock, patience);
  return nullptr;
}

// A holder that is stopped, by Ctrl-Z or a debugger, must not hold up the whole host.
bool Leases::has_free_slot(std::size_t slots) const {
  const auto running = [](const auto& lease) {
    return lease.second.takes_slot && !is_stopped(lease.second.pid);
  };
  return holders_.size() < slots || std::cmp_less(std::ranges::count_if(holders_, running), slots);
}

void Leases::release(const EntryId& id) {
  const std::scoped_lock lock(mutex_);
  holders_.erase(id);
  released_.notify_all();
}

}  // namespace jitkeep::store
