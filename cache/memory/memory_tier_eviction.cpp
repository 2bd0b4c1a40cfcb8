// How the memory tier keeps to its limits: charges, pins, and the choice of what goes.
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
  MutexLock lock(mutex_);
  const bool fits = could_fit(size);
  lock.unlock();
  return fits ? charge(size) : budget_.charge_oversize(size);
}

std::uint64_t MemoryTier::set_limits(Limits limits) {
  MutexLock lock(mutex_);
  budget_.set_limit(limits.bytes);
  max_entries_ = limits.entries;
  lock.unlock();
  return enforce_limits();
}

void MemoryTier::set_policy(Policy policy) {
  MutexLock lock(mutex_);
  drain_hits();
  ranking_.set_policy(std::move(policy));
  for (auto& [key, entry] : entries_) charge_history(entry);
  lock.unlock();
  enforce_limits();
}

void MemoryTier::tick() {
  const CollectingLock lock(this);
  drain_hits();
  ++ticks_;
}

EvictionCause MemoryTier::why_absent(const Digest& key) {
  const MutexLock lock(mutex_);
  return static_cast<EvictionCause>(evicted_keys_.stamp_of(key).value_or(0) % kEvictionCauses);
}

std::optional<MemoryTier::Limits> MemoryTier::limits_that_evicted() {
  const MutexLock lock(mutex_);
  return limits_that_evicted_;
}

MemoryTier::Pin::Pin(MemoryTier& tier, const Digest& key,
                     std::shared_ptr<const CachedObject> object)
    : tier_(tier), entry_(tier.pin(key, std::move(object))) {}

MemoryEntry& MemoryTier::pin(const Digest& key, std::shared_ptr<const CachedObject> object) {
  EvictedInUse::Found evicted;  // Outlives the lock.
  MutexLock lock(mutex_);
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
  {
    const CollectingLock lock(this);
    if (--entry.pins > 0) return;
    --pinned_;
    pinned_bytes_ -= entry.size;
    if (can_keep(*entry.object)) {
      entry.last_used = ticks_;
      ranking_.add(entry);
    } else {
      remove(entry);
    }
  }
  enforce_limits();
}

Charge MemoryTier::charge(ByteCount size, const Digest* spared) {
  if (size > limit()) return budget_.charge_oversize(size);
  Charge charge;
  for (bool force = false; !budget_.try_charge(size, charge, force);) {
    force = !evict_to({.limits = {.bytes = limit() - size}, .spared = spared}).is_enough ||
            size > limit();
  }
  return charge;
}

std::uint64_t MemoryTier::enforce_limits() {
  MutexLock lock(mutex_);
  const Limits limits{.bytes = limit(), .entries = max_entries_};
  lock.unlock();
  return evict_to({limits}).count;
}

// Every eviction happens here. Bytes come back only as objects are freed, so each round ends by
// releasing the lock.
MemoryTier::Evicted MemoryTier::evict_to(const Goal& goal) {
  for (std::uint64_t count = 0;; ++count) {
    const CollectingLock lock(this);
    drain_hits();
    if (budget_.kept() <= goal.limits.bytes && entries_.size() <= goal.limits.entries)
      return {.count = count, .is_enough = true};
    if (!evict_one(goal)) return {.count = count, .is_enough = false};
  }
}

bool MemoryTier::evict_one(const Goal& goal) {
  const bool only_idle = goal.cause == EvictionCause::idle;
  const bool may_unlink = !only_idle && budget_.kept() > goal.limits.bytes && !signatures_.empty();
  // Many signatures can lead to few kernels. They are far cheaper to remake than a kernel is.
  const ByteCount in_entries = object_bytes_ + history_bytes_;
  const bool is_crowded = may_unlink && budget_.kept() - in_entries > in_entries;
  if (MemoryEntry* const victim = only_idle    ? next_idle_victim()
                                  : is_crowded ? nullptr
                                               : next_victim(goal.spared)) {
    evict(*victim, goal.cause);
    return true;
  }
  const bool unlinks = is_crowded || (may_unlink && table_.size() > pinned_);  // One for each pin.
  if (unlinks) unlink(signatures_.front());
  return unlinks;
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

MemoryEntry* MemoryTier::next_idle_victim() {
  const auto is_idle = [now = ticks_](const MemoryEntry* entry) {
    return entry != nullptr && now - entry->last_used > kIdleAfterTicks;
  };
  while (true) {
    auto* const oldest = static_cast<MemoryEntry*>(ranking_.least_recent());
    if (!is_idle(oldest)) return nullptr;
    MemoryEntry* const chosen = next_victim(nullptr);
    MemoryEntry* const victim = is_idle(chosen) ? chosen : oldest;
    if (!is_in_use(*victim)) return victim;
    note_use(*victim);
  }
}

void MemoryTier::evict(MemoryEntry& entry, EvictionCause cause) {
  ++evictions_;
  if (cause == EvictionCause::evicted) {
    limits_that_evicted_ = {.bytes = limit()};
    if (entries_.size() >= max_entries_) limits_that_evicted_->entries = max_entries_;
  }
  remember(*entry.key, cause);
  remove(entry);
}

void MemoryTier::reject(const Digest& key, const std::shared_ptr<const CachedObject>& object,
                        Duration miss_cost) {
  remember(key, EvictionCause::no_room);
  evicted_in_use_.add(key, object, miss_cost);
}

void MemoryTier::remember(const Digest& key, EvictionCause cause) {
  evicted_keys_.make_room_for(std::max(entries_.size(), kFewestRemembered));
  evicted_keys_.put(key,
                    ++eviction_clock_ * kEvictionCauses + static_cast<GhostTable::Stamp>(cause));
}

}  // namespace jitkeep
