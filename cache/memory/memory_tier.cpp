// How entries and shortcuts come and go. memory_tier_eviction.cpp says which go, and when.
#include "cache/memory/memory_tier.h"

#include <algorithm>
#include <utility>

namespace jitkeep {

MemoryTier::MemoryTier(Options options)
    : budget_(options.limits.bytes),
      charges_history_(options.charges_history),
      max_entries_(options.limits.entries),
      ranking_(
          std::move(options.policy), [this](const Digest& key) { return entry_at(key); },
          [log = options.log](std::string_view fault) { log.warn(fault); }) {}

bool MemoryTier::knows(const ShortcutKey& key) {
  const Lock lock(mutex_);
  return table_.contains(key);
}

std::shared_ptr<const Resident> MemoryTier::find(const Digest& key) {
  Lock lock(mutex_);
  if (MemoryEntry* const entry = entry_at(key)) {
    drain_hits();
    note_use(*entry);
    ++entry_hits_;
    return entry->object;
  }

  const Strays::Found stray = strays_.find(key);
  if (!stray.object) return nullptr;
  ++entry_hits_;
  lock.unlock();
  insert(key, stray.object, stray.miss_cost);
  return stray.object;
}

void MemoryTier::insert(const Digest& key, std::shared_ptr<const Resident> object,
                        Duration miss_cost) {
  Lock lock(mutex_);
  if (entries_.contains(key)) return;
  if (!can_keep(*object)) {
    turn_away(key, object, miss_cost);
    return;
  }
  const ByteCount history_size = history_per_entry();
  lock.unlock();
  Charge history = charge(history_size);
  lock.lock();
  if (entries_.contains(key)) return;

  drain_hits();
  // Charges that were forced while there was nothing to evict are made good here.
  if (make_room_for_entry(budget_.kept() - limit())) {
    ranking_.add(add(key, std::move(object), miss_cost, std::move(history)));
  } else {
    turn_away(key, object, miss_cost);
  }
  collect(std::move(lock));
}

void MemoryTier::link(std::unique_ptr<Shortcut> shortcut, Belongings& owner, ByteCount size,
                      ByteCount shared) {
  size +=
      heap_cost(shortcut->words_.size() * sizeof(std::uint64_t)) + ShortcutTable::kBytesPerShortcut;
  const auto entry_to_join = [&] {
    MemoryEntry* const entry = entry_at(shortcut->entry_);
    const bool wanted = entry != nullptr &&
                        entry->size + entry->history.size() + size + shared <= limit() &&
                        !table_.contains(ShortcutKey(shortcut->words_));
    return wanted ? entry : nullptr;
  };

  Lock lock(mutex_);
  if (entry_to_join() == nullptr) return;
  lock.unlock();
  shortcut->charge_ = charge(size, /*spared=*/&shortcut->entry_);
  lock.lock();
  MemoryEntry* const entry = entry_to_join();
  if (entry == nullptr) return;

  table_.insert(*shortcut);
  shortcut->linked_to_ = entry;
  entry->shortcuts.push_back(*shortcut);
  entry->shortcut_bytes += size;
  shortcut_bytes_ += size;
  owner.entries.push_back(*entry);
  owner.shortcuts.push_back(*shortcut);
  shortcuts_.push_back(*shortcut.release());
}

void MemoryTier::claim(const Digest& key, Belongings& owner) {
  const Lock lock(mutex_);
  if (MemoryEntry* const entry = entry_at(key)) owner.entries.push_back(*entry);
}

void MemoryTier::unlink_all(Belongings& owner) {
  Lock lock(mutex_);
  drain_hits();
  while (!owner.shortcuts.empty()) unlink(owner.shortcuts.front());
  collect(std::move(lock));
}

void MemoryTier::forget(Belongings& owner) {
  unlink_all(owner);
  const Lock lock(mutex_);
  while (!owner.entries.empty()) IntrusiveList<MemoryEntry, ByOwner>::remove(owner.entries.front());
}

void MemoryTier::erase(const Digest& key) {
  Lock lock(mutex_);
  MemoryEntry* const entry = entry_at(key);
  if (entry == nullptr || entry->holds > 0) return;
  remove(*entry);
  collect(std::move(lock));
}

void MemoryTier::clear() {
  remove_all();
  const Lock lock(mutex_);
  entries_.rehash(0);
  strays_.forget_dead();
  absent_ = {};
  ranking_.restart();
}

void MemoryTier::clear(Belongings& owner) {
  Lock lock(mutex_);
  drain_hits();
  owner.shortcuts.for_each([&](Shortcut& shortcut) {
    MemoryEntry& entry = *shortcut.linked_to_;
    if (entry.holds > 0) return;
    owner.entries.push_back(entry);
    unlink(shortcut);
  });
  // Until they are freed, those shortcuts would make their entries look in use.
  collect(std::move(lock));

  lock = Lock(mutex_);
  owner.entries.for_each([&](MemoryEntry& entry) {
    if (entry.holds == 0 && entry.shortcuts.empty()) remove(entry);
  });
  collect(std::move(lock));
}

std::optional<EvictionPolicy::Entry> MemoryTier::weigh(const Digest& key) {
  Strays::Found stray;  // Outlives the lock.
  const Lock lock(mutex_);
  const MemoryEntry* const entry = entry_at(key);
  if (entry == nullptr) {
    stray = strays_.find(key);
    if (!stray.object) return std::nullopt;
    return {{key, (stray.object->charged() + history_per_entry()).value, stray.miss_cost}};
  }
  const ByteCount loose =
      std::min(budget_.kept() - (object_bytes_ + history_bytes_ + shortcut_bytes_), limit() / 2);
  const double share = static_cast<double>(loose.value) /
                       static_cast<double>(std::max(limit() - loose, ByteCount{1}).value);
  const std::uint64_t own = entry->bytes().value;
  return {
      {key, own + static_cast<std::uint64_t>(static_cast<double>(own) * share), entry->miss_cost}};
}

MemoryTier::Totals MemoryTier::totals() {
  collect(Lock(mutex_));
  const Lock lock(mutex_);
  return {.hits = entry_hits_ + readers_.hits(),
          .evictions = evictions_,
          .entries = entries_.size(),
          .shortcuts = table_.size(),
          .held = held_,
          .used = budget_.used(),
          .history = history_bytes_};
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

void MemoryTier::remove_all() {
  Lock lock(mutex_);
  while (Ranking::Member* const member = ranking_.least_recent()) {
    remove(static_cast<MemoryEntry&>(*member));
  }
  collect(std::move(lock));
}

MemoryEntry* MemoryTier::entry_at(const Digest& key) {
  const auto found = entries_.find(key);
  return found != entries_.end() ? &found->second : nullptr;
}

bool MemoryTier::is_in_use(const MemoryEntry& entry) const {
  long our_references = 1;
  bool running = false;
  entry.shortcuts.for_each([&](const Shortcut& shortcut) {
    ++our_references;
    for (const auto& reader : readers_.all()) running = running || reader->hazard == &shortcut;
  });
  return running || entry.object.use_count() > our_references;
}

MemoryEntry& MemoryTier::add(const Digest& key, std::shared_ptr<const Resident> object,
                             Duration miss_cost, Charge history) {
  strays_.erase(key);
  absent_.take(key);
  auto& [stable_key, entry] = *entries_.try_emplace(key).first;
  entry.key = &stable_key;
  entry.size = object->charged();
  entry.miss_cost = miss_cost;
  entry.object = std::move(object);
  entry.last_used = ticks_;
  entry.history = std::move(history);
  object_bytes_ += entry.size;
  history_bytes_ += entry.history.size();
  charge_history(entry);
  return entry;
}

void MemoryTier::note_use(MemoryEntry& entry) {
  entry.last_used = ticks_;
  ranking_.use(entry);
}

void MemoryTier::apply_hit(Shortcut& shortcut) {
  if (shortcut.linked_to_ == nullptr) return;
  shortcuts_.push_back(shortcut);
  note_use(*shortcut.linked_to_);
}

void MemoryTier::drain_hits() {
  readers_.drain([this](Shortcut& shortcut) { apply_hit(shortcut); });
}

void MemoryTier::remove(MemoryEntry& entry) {
  const Digest key = *entry.key;
  if (is_in_use(entry)) strays_.add(key, entry.object, entry.miss_cost);
  ranking_.remove(entry);
  IntrusiveList<MemoryEntry, ByOwner>::remove(entry);
  while (!entry.shortcuts.empty()) unlink(entry.shortcuts.front());
  object_bytes_ -= entry.size;
  history_bytes_ -= entry.history.size();
  removed_.push_back(std::move(entry.object));
  entries_.erase(key);
  shed_buckets(entries_);
}

void MemoryTier::unlink(Shortcut& shortcut) {
  unlinked_.emplace_back(&shortcut);
  table_.erase(shortcut);
  std::exchange(shortcut.linked_to_, nullptr)->shortcut_bytes -= shortcut.charge_.size();
  shortcut_bytes_ -= shortcut.charge_.size();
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
