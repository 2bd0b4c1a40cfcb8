// How entries and signatures come and go. memory_tier_eviction.cpp says which go, and when.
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

bool MemoryTier::knows(const SignatureKey& key) {
  const Lock lock(mutex_);
  return table_.contains(key);
}

std::shared_ptr<const CachedObject> MemoryTier::find(const Digest& key) {
  Lock lock(mutex_);
  if (MemoryEntry* const entry = entry_at(key)) {
    drain_hits();
    note_use(*entry);
    ++entry_hits_;
    return entry->object;
  }

  const EvictedInUse::Found evicted = evicted_in_use_.find(key);
  if (!evicted.object) return nullptr;
  ++entry_hits_;
  lock.unlock();
  insert(key, evicted.object, evicted.miss_cost);
  return evicted.object;
}

void MemoryTier::insert(const Digest& key, std::shared_ptr<const CachedObject> object,
                        Duration miss_cost) {
  Lock lock(mutex_);
  if (entries_.contains(key)) return;
  if (!can_keep(*object)) {
    reject(key, object, miss_cost);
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
    reject(key, object, miss_cost);
  }
  collect(std::move(lock));
}

void MemoryTier::link(std::unique_ptr<Signature> signature, OwnerIndex& owner, ByteCount size,
                      ByteCount shared) {
  size += heap_cost(signature->words_.size() * sizeof(std::uint64_t)) +
          SignatureTable::kBytesPerSignature;
  const auto entry_to_join = [&] {
    MemoryEntry* const entry = entry_at(signature->entry_);
    const bool wanted = entry != nullptr &&
                        entry->size + entry->history.size() + size + shared <= limit() &&
                        !table_.contains(SignatureKey(signature->words_));
    return wanted ? entry : nullptr;
  };

  Lock lock(mutex_);
  if (entry_to_join() == nullptr) return;
  lock.unlock();
  signature->charge_ = charge(size, /*spared=*/&signature->entry_);
  lock.lock();
  MemoryEntry* const entry = entry_to_join();
  if (entry == nullptr) return;

  table_.insert(*signature);
  signature->linked_to_ = entry;
  entry->signatures.push_back(*signature);
  entry->signature_bytes += size;
  signature_bytes_ += size;
  owner.entries.push_back(*entry);
  owner.signatures.push_back(*signature);
  signatures_.push_back(*signature.release());
}

void MemoryTier::claim(const Digest& key, OwnerIndex& owner) {
  const Lock lock(mutex_);
  if (MemoryEntry* const entry = entry_at(key)) owner.entries.push_back(*entry);
}

void MemoryTier::unlink_all(OwnerIndex& owner) {
  Lock lock(mutex_);
  drain_hits();
  while (!owner.signatures.empty()) unlink(owner.signatures.front());
  collect(std::move(lock));
}

void MemoryTier::forget(OwnerIndex& owner) {
  unlink_all(owner);
  const Lock lock(mutex_);
  while (!owner.entries.empty()) IntrusiveList<MemoryEntry, ByOwner>::remove(owner.entries.front());
}

void MemoryTier::erase(const Digest& key) {
  Lock lock(mutex_);
  MemoryEntry* const entry = entry_at(key);
  if (entry == nullptr || entry->pins > 0) return;
  remove(*entry);
  collect(std::move(lock));
}

void MemoryTier::clear() {
  remove_all();
  const Lock lock(mutex_);
  entries_.rehash(0);
  evicted_in_use_.forget_dead();
  absent_ = {};
  ranking_.restart();
}

void MemoryTier::clear(OwnerIndex& owner) {
  Lock lock(mutex_);
  drain_hits();
  owner.signatures.for_each([&](Signature& signature) {
    MemoryEntry& entry = *signature.linked_to_;
    if (entry.pins > 0) return;
    owner.entries.push_back(entry);
    unlink(signature);
  });
  // Until they are freed, those signatures would make their entries look in use.
  collect(std::move(lock));

  lock = Lock(mutex_);
  owner.entries.for_each([&](MemoryEntry& entry) {
    if (entry.pins == 0 && entry.signatures.empty()) remove(entry);
  });
  collect(std::move(lock));
}

std::optional<EvictionPolicy::Entry> MemoryTier::weigh(const Digest& key) {
  EvictedInUse::Found evicted;  // Outlives the lock.
  const Lock lock(mutex_);
  const MemoryEntry* const entry = entry_at(key);
  if (entry == nullptr) {
    evicted = evicted_in_use_.find(key);
    if (!evicted.object) return std::nullopt;
    return {{key, (evicted.object->charged() + history_per_entry()).value, evicted.miss_cost}};
  }
  const ByteCount loose =
      std::min(budget_.kept() - (object_bytes_ + history_bytes_ + signature_bytes_), limit() / 2);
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
          .signatures = table_.size(),
          .pinned = pinned_,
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
  if (lock) reader.drain([this](Signature& signature) { apply_hit(signature); });
}

void MemoryTier::collect_after_read(Reader& reader) noexcept {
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
  entry.signatures.for_each([&](const Signature& signature) {
    ++our_references;
    for (const auto& reader : readers_.all()) running = running || reader->hazard == &signature;
  });
  return running || entry.object.use_count() > our_references;
}

MemoryEntry& MemoryTier::add(const Digest& key, std::shared_ptr<const CachedObject> object,
                             Duration miss_cost, Charge history) {
  evicted_in_use_.erase(key);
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

void MemoryTier::apply_hit(Signature& signature) {
  if (signature.linked_to_ == nullptr) return;
  signatures_.push_back(signature);
  note_use(*signature.linked_to_);
}

void MemoryTier::drain_hits() {
  readers_.drain([this](Signature& signature) { apply_hit(signature); });
}

void MemoryTier::remove(MemoryEntry& entry) {
  const Digest key = *entry.key;
  if (is_in_use(entry)) evicted_in_use_.add(key, entry.object, entry.miss_cost);
  ranking_.remove(entry);
  IntrusiveList<MemoryEntry, ByOwner>::remove(entry);
  while (!entry.signatures.empty()) unlink(entry.signatures.front());
  object_bytes_ -= entry.size;
  history_bytes_ -= entry.history.size();
  removed_.push_back(std::move(entry.object));
  entries_.erase(key);
  shed_buckets(entries_);
}

void MemoryTier::unlink(Signature& signature) {
  unlinked_.emplace_back(&signature);
  table_.erase(signature);
  std::exchange(signature.linked_to_, nullptr)->signature_bytes -= signature.charge_.size();
  signature_bytes_ -= signature.charge_.size();
  IntrusiveList<Signature, ByAge>::remove(signature);
  IntrusiveList<Signature, ByEntry>::remove(signature);
  IntrusiveList<Signature, ByOwner>::remove(signature);
}

void MemoryTier::collect(Lock lock) {
  const auto objects = std::exchange(removed_, {});
  auto signatures = std::exchange(unlinked_, {});
  if (!signatures.empty()) {
    for (const auto& reader : readers_.all()) {
      // A hazard that has not been validated may dangle, so it is only compared.
      const Signature* const hazard = reader->hazard.load();
      if (hazard == nullptr) continue;
      const auto found = std::ranges::find(signatures, hazard, &std::unique_ptr<Signature>::get);
      if (found == signatures.end()) continue;
      reader->delays_free = true;
      if (reader->hazard.load() == hazard) unlinked_.push_back(std::move(*found));
    }
    drain_hits();
  }
  lock.unlock();
}

}  // namespace jitkeep
