#include "cache/disk/server/leases.h"

#include <algorithm>
#include <cmath>

#include "support/system/machine.h"

namespace jitkeep::store {

Leases::Lease Leases::acquire(const EntryId& id, pid_t asker, std::optional<std::size_t> slots,
                              Duration timeout) {
  const MutexLock lock(mutex_);
  if (!holders_.contains(id) && (!slots || has_free_slot(*slots))) {
    holders_.emplace(id, Holder{.pid = asker, .takes_slot = slots.has_value()});
    return {this, Release{id}};
  }
  released_.wait(mutex_, Clock::now() + std::min(timeout, long_compile_ / 4));
  return nullptr;
}

bool Leases::has_free_slot(std::size_t slots) const {
  if (holders_.size() < slots) return true;
  std::size_t running = 0;
  Duration youngest = kForever;
  for (const auto& [id, holder] : holders_) {
    // A holder that is stopped, by Ctrl-Z or a debugger, must not hold up the whole host.
    if (!holder.takes_slot || is_stopped(holder.pid)) continue;
    ++running;
    youngest = std::min(youngest, holder.held.elapsed());
  }
  return running < slots || youngest / std::exp2(running - slots) >= long_compile_;
}

void Leases::release(const EntryId& id) {
  const MutexLock lock(mutex_);
  holders_.erase(id);
  released_.notify_all();
}

}  // namespace jitkeep::store
