// How the memory tier keeps to its limits: charges, holds, and the choice of what goes.
#include <algorithm>
#include <utility>

#include "cache/memory/memory_tier.h"

namespace jitkeep {
namespace {

constexpr std::uint32_t kIdleAfterTicks = 2;
/// However few entries there are, so many evictions are remembered.
constexpr std::size_t kFewestRemembered = 256;
constexpr GhostTable::Stamp kEvictionCauses = 4;

}  // namespace

Charge MemoryTier::charge_entry(ByteCount size) {
  size += hash_node_cost<Entries>() + GhostTable::kBytesPerKey;
  Lock lock(mutex_);
  const bool fits = could_fit(size);
  lock.unlock();
  return fits ? charge(size) : budget_.charge_oversize(size);
}

std::uint64_t MemoryTier::set_limits(Limits limits) {
  Lock lock(mutex_);
  budget_.set_limit(limits.bytes);
  max_entries_ = limits.entries;
  lock.unlock();
  return enforce_limits();
}

void MemoryTier::set_policy(Policy policy) {
  Lock lock(mutex_);
  drain_hits();
  ranking_.set_policy(std::move(policy));
  for (auto& [key, entry] : entries_) charge_history(entry);
  lock.unlock();
  enforce_limits();
}

void MemoryTier::tick() {
  Lock lock(mutex_);
  drain_hits();
  ++ticks_;
  collect(std::move(lock));
}

std::uint64_t MemoryTier::evict_idle(ByteCount target) {
  std::uint64_t count = 0;
  while (evict_one_idle(target)) ++count;
  return count;
}

void MemoryTier::evict_down_to(ByteCount target) {
  while (budget_.kept() > target && evict_one(nullptr)) {
  }
}

EvictionCause MemoryTier::why_absent(const Digest& key) {
  const Lock lock(mutex_);
  return static_cast<EvictionCause>(absent_.stamp_of(key).value_or(0) % kEvictionCauses);
}

std::optional<MemoryTier::Limits> MemoryTier::limits_that_evicted() {
  const Lock lock(mutex_);
  return limits_that_evicted_;
}

std::string MemoryTier::policy_name() {
  const Lock lock(mutex_);
  return ranking_.policy().name();
}

MemoryTier::Pin::Pin(MemoryTier& tier, const Digest& key,
                     std::shared_ptr<const CachedObject> object)
    : tier_(tier), entry_(tier.pin(key, std::move(object))) {}

MemoryEntry& MemoryTier::pin(const Digest& key, std::shared_ptr<const CachedObject> object) {
  EvictedInUse::Found evicted;  // Outlives the lock.
  Lock lock(mutex_);
  evicted = evicted_in_use_.find(key);
  if (!entries_.contains(key)) add(key, std::move(object), evicted.miss_cost, {});
  MemoryEntry& entry = entries_.at(key);
  if (entry.pins++ == 0) {
    ++pinned_;
    pinned_bytes_ += entry.size;
  }
  ranking_.remove(entry);
  lock.unlock();
  enforce_limits();
  return entry;
}

void MemoryTier::unpin(MemoryEntry& entry) noexcept {
  Lock lock(mutex_);
  if (--entry.pins > 0) return;
  --pinned_;
  pinned_bytes_ -= entry.size;
  if (can_keep(*entry.object)) {
    entry.last_used = ticks_;
    ranking_.add(entry);
  } else {
    remove(entry);
  }
  collect(std::move(lock));
  enforce_limits();
}

Charge MemoryTier::charge(ByteCount size, const Digest* spared) {
  if (size > limit()) return budget_.charge_oversize(size);
  Charge charge;
  bool nothing_left = false;
  while (!budget_.try_charge(size, charge, /*force=*/nothing_left)) {
    nothing_left = !evict_one(spared);
  }
  return charge;
}

std::uint64_t MemoryTier::enforce_limits() {
  std::uint64_t count = 0;
  Lock lock(mutex_);
  drain_hits();
  for (; entries_.size() > std::max(max_entries_, pinned_); ++count) evict(*next_victim());
  collect(std::move(lock));
  while (budget_.kept() > limit() && evict_one(nullptr)) ++count;
  return count;
}

bool MemoryTier::evict_one(const Digest* spared) {
  Lock lock(mutex_);
  drain_hits();
  // Many signatures can lead to few kernels. They are far cheaper to remake than a kernel is.
  const ByteCount in_entries = object_bytes_ + history_bytes_;
  const bool crowded = !signatures_.empty() && budget_.kept() - in_entries > in_entries;
  if (MemoryEntry* const victim = crowded ? nullptr : next_victim(spared)) {
    evict(*victim);
  } else if (crowded || table_.size() > pinned_) {  // A held entry may keep one.
    unlink(signatures_.front());
  } else {
    return false;
  }
  collect(std::move(lock));
  return true;
}

bool MemoryTier::evict_one_idle(ByteCount target) {
  const auto is_idle = [&](const MemoryEntry& entry) {
    return ticks_ - entry.last_used > kIdleAfterTicks;
  };
  Lock lock(mutex_);
  drain_hits();
  while (budget_.kept() > target) {
    auto* const oldest = static_cast<MemoryEntry*>(ranking_.least_recent());
    if (oldest == nullptr || !is_idle(*oldest)) break;
    MemoryEntry& chosen = *next_victim();
    MemoryEntry& victim = is_idle(chosen) ? chosen : *oldest;
    if (is_in_use(victim)) {
      note_use(victim);
      continue;
    }
    evict(victim, EvictionCause::idle);
    collect(std::move(lock));
    return true;
  }
  return false;
}

ByteCount MemoryTier::history_per_entry() const {
  return charges_history_ ? ranking_.bytes_per_member() : ByteCount{};
}

bool MemoryTier::could_fit(ByteCount size) const {
  return size + history_per_entry() <= limit() - pinned_bytes_;
}

bool MemoryTier::can_keep(const CachedObject& object) const {
  return max_entries_ > 0 && could_fit(object.charged()) && !budget_.is_oversize(object.charge());
}

void MemoryTier::charge_history(MemoryEntry& entry) {
  if (entry.history.size() == history_per_entry()) return;
  history_bytes_ -= std::exchange(entry.history, {}).size();
  budget_.try_charge(history_per_entry(), entry.history, /*force=*/true);
  history_bytes_ += entry.history.size();
}

MemoryEntry* MemoryTier::next_victim(const Digest* spared) {
  Ranking::Member* victim = ranking_.victim();
  if (victim != nullptr && spared != nullptr && *victim->key == *spared) {
    victim = ranking_.least_recent();
  }
  return static_cast<MemoryEntry*>(victim);
}

bool MemoryTier::make_room_for_entry(ByteCount excess) {
  while (excess > ByteCount{} || entries_.size() >= max_entries_) {
    MemoryEntry* const victim = next_victim();
    if (victim == nullptr) return false;
    excess -= victim->bytes();
    evict(*victim);
  }
  return true;
}

void MemoryTier::evict(MemoryEntry& entry, EvictionCause why) {
  ++evictions_;
  if (why == EvictionCause::evicted) {
    limits_that_evicted_ = {.bytes = limit()};
    if (entries_.size() >= max_entries_) limits_that_evicted_->entries = max_entries_;
  }
  remember(*entry.key, why);
  remove(entry);
}

void MemoryTier::reject(const Digest& key, const std::shared_ptr<const CachedObject>& object,
                        Duration miss_cost) {
  remember(key, EvictionCause::no_room);
  evicted_in_use_.add(key, object, miss_cost);
}

void MemoryTier::remember(const Digest& key, EvictionCause why) {
  absent_.make_room_for(std::max(entries_.size(), kFewestRemembered));
  absent_.put(key, ++departures_ * kEvictionCauses + static_cast<GhostTable::Stamp>(why));
}

}  // namespace jitkeep
