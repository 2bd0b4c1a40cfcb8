#include "cache/memory_tier.h"

#include <algorithm>
#include <utility>

namespace jitkeep {

MemoryTier::MemoryTier(Limits limits, PolicyFactory make_policy)
    : budget_(limits.bytes),
      max_entries_(limits.entries),
      make_policy_(make_policy),
      policy_(make_policy()),
      bytes_per_entry_(hash_node_cost<Entries>() + policy_->bytes_per_entry()) {}

std::shared_ptr<const Resident> MemoryTier::find(const Digest& key) {
  Lock lock(mutex_);
  if (const auto found = entries_.find(key); found != entries_.end()) {
    drain_hits();
    policy_->touch(key);
    ++entry_hits_;
    return found->second.object;
  }

  const auto stray = strays_.find(key);
  auto object = stray != strays_.end() ? stray->second.object.lock() : nullptr;
  if (!object) return nullptr;
  const Duration miss_cost = stray->second.miss_cost;
  ++entry_hits_;
  lock.unlock();
  insert(key, object, miss_cost);
  return object;
}

Charge MemoryTier::charge(ByteCount size) {
  if (size > limit()) return budget_.charge_in_passing(size);
  Charge charge;
  bool nothing_left = false;
  while (!budget_.try_charge(size, charge, /*force=*/nothing_left)) nothing_left = !evict_one();
  return charge;
}

void MemoryTier::insert(const Digest& key, std::shared_ptr<const Resident> object,
                        Duration miss_cost) {
  const ByteCount size = object->charged();
  Lock lock(mutex_);
  if (entries_.contains(key)) return;
  if (size > limit() || max_entries_ == 0) {
    add_stray(key, {.object = object, .miss_cost = miss_cost});
    return;
  }
  drain_hits();
  if (entries_.size() >= max_entries_) evict_entry();
  strays_.erase(key);
  Entry& entry = entries_[key];
  entry.object = std::move(object);
  entry.miss_cost = miss_cost;
  entry_bytes_ += size;
  policy_->insert({.key = key, .size = size, .miss_cost = miss_cost});
  // Charges that were forced while there was nothing to evict are made good here.
  const ByteCount excess = budget_.kept() - limit();  // Or zero.
  const ByteCount room = entry_bytes_ - excess;
  while (entry_bytes_ > room) evict_entry();
  collect(std::move(lock));
}

void MemoryTier::erase(const Digest& key) {
  Lock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return;
  policy_->erase(key);
  remove(found);
  collect(std::move(lock));
}

void MemoryTier::link(std::unique_ptr<Shortcut> shortcut, OwnedShortcuts& owner, ByteCount size,
                      ByteCount shared) {
  size +=
      heap_cost(shortcut->words_.size() * sizeof(std::uint64_t)) + ShortcutTable::kBytesPerShortcut;
  const auto entry_to_join = [&]() -> Entry* {
    const auto found = entries_.find(shortcut->entry_);
    const bool wanted = found != entries_.end() &&
                        found->second.object->charged() + size + shared <= limit() &&
                        !table_.contains(ShortcutKey(shortcut->words_));
    return wanted ? &found->second : nullptr;
  };

  Lock lock(mutex_);
  if (entry_to_join() == nullptr) return;
  lock.unlock();
  shortcut->charge_ = charge(size);
  lock.lock();
  Entry* const entry = entry_to_join();
  if (entry == nullptr) return;

  table_.insert(*shortcut);
  shortcut->linked_ = true;
  entry->shortcuts.push_back(*shortcut);
  owner.push_back(*shortcut);
  shortcuts_.push_back(*shortcut.release());
}

void MemoryTier::unlink_all(OwnedShortcuts& owner) {
  Lock lock(mutex_);
  drain_hits();
  while (!owner.empty()) unlink(owner.front());
  collect(std::move(lock));
}

void MemoryTier::clear() {
  Lock lock(mutex_);
  while (!entries_.empty()) remove(entries_.begin());
  // Fresh containers, as empty ones keep their buckets.
  entries_ = Entries();
  forget_dead_strays();
  policy_ = make_policy_();
  collect(std::move(lock));
}

MemoryTier::Totals MemoryTier::totals() {
  collect(Lock(mutex_));
  const Lock lock(mutex_);
  return {.hits = entry_hits_ + readers_.hits(),
          .evictions = evictions_,
          .entries = entries_.size(),
          .shortcuts = table_.size(),
          .used = budget_.used()};
}

Reader& MemoryTier::enrol() {
  const Lock lock(mutex_);
  drain_hits();
  return readers_.enrol();
}

// If the lock is busy, the log stays full and further hits go unlogged until it is drained.
void MemoryTier::offer_hits(Reader& reader) {
  const Lock lock(mutex_, std::try_to_lock);
  if (lock) reader.drain([this](Shortcut& shortcut) { apply_hit(shortcut); });
}

void MemoryTier::collect_after_pin(Reader& reader) noexcept {
  reader.delays_free = false;
  collect(Lock(mutex_));
}

bool MemoryTier::evict_one() {
  Lock lock(mutex_);
  drain_hits();
  // Many signatures can lead to few kernels. They are far cheaper to remake than a kernel is.
  const bool crowded = !shortcuts_.empty() && budget_.kept() - entry_bytes_ > entry_bytes_;
  if (crowded) unlink(shortcuts_.front());
  const bool evicted = crowded || evict_entry();
  collect(std::move(lock));
  return evicted;
}

void MemoryTier::apply_hit(Shortcut& shortcut) {
  if (!shortcut.linked_) return;
  shortcuts_.push_back(shortcut);
  policy_->touch(shortcut.entry_);
}

void MemoryTier::drain_hits() {
  readers_.drain([this](Shortcut& shortcut) { apply_hit(shortcut); });
}

bool MemoryTier::evict_entry() {
  const std::optional<Digest> victim = policy_->evict();
  if (!victim) return false;
  remove(entries_.find(*victim));
  ++evictions_;
  return true;
}

void MemoryTier::remove(Entries::iterator entry) {
  auto& [object, miss_cost, shortcuts] = entry->second;
  long our_references = 1;
  for (; !shortcuts.empty(); ++our_references) unlink(shortcuts.front());
  if (object.use_count() > our_references) {
    add_stray(entry->first, {.object = object, .miss_cost = miss_cost});
  }
  entry_bytes_ -= object->charged();
  removed_.push_back(std::move(object));
  entries_.erase(entry);
}

void MemoryTier::add_stray(const Digest& key, Stray stray) {
  if (strays_.size() > 2 * strays_after_sweep_) forget_dead_strays();
  strays_[key] = std::move(stray);
}

void MemoryTier::forget_dead_strays() {
  std::erase_if(strays_, [](const auto& stray) { return stray.second.object.expired(); });
  strays_.rehash(0);
  strays_after_sweep_ = strays_.size();
}

void MemoryTier::unlink(Shortcut& shortcut) {
  unlinked_.emplace_back(&shortcut);
  table_.erase(shortcut);
  shortcut.linked_ = false;
  IntrusiveList<Shortcut, ByAge>::remove(shortcut);
  IntrusiveList<Shortcut, ByEntry>::remove(shortcut);
  IntrusiveList<Shortcut, ByOwner>::remove(shortcut);
}

void MemoryTier::collect(Lock lock) {
  const auto objects = std::exchange(removed_, {});
  auto shortcuts = std::exchange(unlinked_, {});
  if (!shortcuts.empty()) {
    for (const auto& reader : readers_.all()) {
      // A hazard that has not been validated may dangle, so it is only compared.
      const Shortcut* const pinned = reader->hazard.load();
      if (pinned == nullptr) continue;
      const auto found = std::ranges::find(shortcuts, pinned, &std::unique_ptr<Shortcut>::get);
      if (found == shortcuts.end()) continue;
      reader->delays_free = true;
      if (reader->hazard.load() == pinned) unlinked_.push_back(std::move(*found));
    }
    drain_hits();
  }
  lock.unlock();
}

}  // namespace jitkeep
