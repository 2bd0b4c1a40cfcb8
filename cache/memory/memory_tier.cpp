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
          std::move(options.policy),
          [this](const Digest& key) {
            mutex_.assume_held();
            return entry_at(key);
          },
          [log = options.log](std::string_view fault) { log.warn(fault); }) {}

bool MemoryTier::has_signature(const SignatureKey& key) {
  const MutexLock lock(mutex_);
  return table_.at(key) != nullptr;
}

std::shared_ptr<const CachedObject> MemoryTier::find(const Digest& key) {
  MutexLock lock(mutex_);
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
  MutexLock lock(mutex_);
  if (entries_.contains(key)) return;
  bool has_room = can_keep(*object);
  const ByteCount history_size = has_room ? history_per_entry() : ByteCount{};
  lock.unlock();
  Charge history = has_room ? charge(history_size) : Charge();

  // Charges that were forced while there was nothing to evict are made good here.
  lock.lock();
  while (has_room && !entries_.contains(key) &&
         (budget_.kept() > limit() || entries_.size() >= max_entries_)) {
    const Limits room{.bytes = limit(), .entries = max_entries_ - 1};
    has_room = max_entries_ > 0;
    lock.unlock();
    has_room = has_room && evict_to({room}).is_enough;
    lock.lock();
  }
  if (entries_.contains(key)) return;
  if (has_room) {
    drain_hits();
    ranking_.add(add(key, std::move(object), miss_cost, std::move(history)));
  } else {
    reject(key, object, miss_cost);
  }
}

void MemoryTier::link(std::unique_ptr<Signature> signature, OwnerIndex& owner, ByteCount size,
                      ByteCount shared, const Replaces& replaces) {
  size += heap_cost(signature->words_.size() * sizeof(std::uint64_t)) +
          SignatureTable::kBytesPerSignature;
  MutexLock lock(mutex_);
  if (entry_to_join(*signature, size + shared, replaces) == nullptr) return;
  lock.unlock();
  signature->charge_ = charge(size, /*spared=*/&signature->entry_);
  lock.lock();
  MemoryEntry* const entry = entry_to_join(*signature, size + shared, replaces);
  if (entry == nullptr) return;

  Signature* const replaced = table_.at(SignatureKey(signature->words_));
  table_.insert(*signature);  // First, so that readers find one or the other.
  if (replaced != nullptr) unlink(*replaced);
  signature->linked_to_ = entry;
  entry->signatures.push_back(*signature);
  entry->signature_bytes += size;
  signature_bytes_ += size;
  owner.entries.push_back(*entry);
  owner.signatures.push_back(*signature);
  signatures_.push_back(*signature.release());
  lock.unlock();
  if (replaced != nullptr) collect();
}

void MemoryTier::assign(const Digest& key, OwnerIndex& owner) {
  const MutexLock lock(mutex_);
  if (MemoryEntry* const entry = entry_at(key)) owner.entries.push_back(*entry);
}

void MemoryTier::unlink_all(OwnerIndex& owner) {
  const CollectingLock lock(this);
  drain_hits();
  while (!owner.signatures.empty()) unlink(owner.signatures.front());
}

void MemoryTier::forget(OwnerIndex& owner) {
  unlink_all(owner);
  const MutexLock lock(mutex_);
  while (!owner.entries.empty()) IntrusiveList<MemoryEntry, ByOwner>::remove(owner.entries.front());
}

void MemoryTier::erase(const Digest& key) {
  const CollectingLock lock(this);
  MemoryEntry* const entry = entry_at(key);
  if (entry == nullptr || entry->pins > 0) return;
  remove(*entry);
}

void MemoryTier::clear() {
  remove_all();
  const MutexLock lock(mutex_);
  entries_.rehash(0);
  evicted_in_use_.forget_dead();
  evicted_keys_ = {};
  ranking_.restart();
}

void MemoryTier::clear(OwnerIndex& owner) {
  {
    const CollectingLock lock(this);
    drain_hits();
    owner.signatures.for_each([&](Signature& signature) {
      mutex_.assume_held();
      MemoryEntry& entry = *signature.linked_to_;
      if (entry.pins > 0) return;
      owner.entries.push_back(entry);
      unlink(signature);
    });
  }
  // Until they were freed, those signatures made their entries look in use.
  const CollectingLock lock(this);
  owner.entries.for_each([&](MemoryEntry& entry) {
    mutex_.assume_held();
    if (entry.pins == 0 && entry.signatures.empty()) remove(entry);
  });
}

std::optional<EvictionPolicy::Entry> MemoryTier::access_of(const Digest& key) {
  EvictedInUse::Found evicted;  // Outlives the lock.
  const MutexLock lock(mutex_);
  const MemoryEntry* const entry = entry_at(key);
  if (entry == nullptr) {
    evicted = evicted_in_use_.find(key);
    if (!evicted.object) return std::nullopt;
    return {{key, (evicted.object->charged() + history_per_entry()).value, evicted.miss_cost}};
  }
  const ByteCount unowned =
      std::min(budget_.kept() - (object_bytes_ + history_bytes_ + signature_bytes_), limit() / 2);
  const double share = static_cast<double>(unowned.value) /
                       static_cast<double>(std::max(limit() - unowned, ByteCount{1}).value);
  const std::uint64_t own = entry->bytes().value;
  return {
      {key, own + static_cast<std::uint64_t>(static_cast<double>(own) * share), entry->miss_cost}};
}

MemoryTier::Totals MemoryTier::totals() {
  collect();
  const MutexLock lock(mutex_);
  return {.hits = entry_hits_ + readers_.hits(),
          .evictions = evictions_,
          .entries = entries_.size(),
          .signatures = table_.size(),
          .pinned = pinned_,
          .used = budget_.used(),
          .history = history_bytes_,
          .peak = budget_.peak(),
          .policy = ranking_.policy().name()};
}

Reader& MemoryTier::add_reader() {
  const MutexLock lock(mutex_);
  drain_hits();
  return readers_.add();
}

// If the lock is busy, the log stays full and further hits go unlogged until it is drained.
void MemoryTier::offer_hits(Reader& reader) {
  if (!mutex_.try_lock()) return;
  reader.drain([this](Signature& signature) { apply_hit(signature); });
  mutex_.unlock();
}

void MemoryTier::collect_after_read(Reader& reader) noexcept {
  reader.delays_free = false;
  collect();
}

void MemoryTier::remove_all() {
  const CollectingLock lock(this);
  while (Ranking::Member* const member = ranking_.least_recent()) {
    remove(static_cast<MemoryEntry&>(*member));
  }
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

MemoryEntry* MemoryTier::entry_to_join(const Signature& signature, ByteCount size,
                                       const Replaces& replaces) {
  MemoryEntry* const entry = entry_at(signature.entry_);
  const bool is_wanted = entry != nullptr &&
                         entry->size + entry->history.size() + size <= limit() &&
                         replaces(table_.at(SignatureKey(signature.words_)));
  return is_wanted ? entry : nullptr;
}

MemoryEntry& MemoryTier::add(const Digest& key, std::shared_ptr<const CachedObject> object,
                             Duration miss_cost, Charge history) {
  evicted_in_use_.erase(key);
  evicted_keys_.take(key);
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
  mutex_.assume_held();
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
  garbage_.objects.push_back(std::move(entry.object));
  entries_.erase(key);
  shrink_buckets(entries_);
}

void MemoryTier::unlink(Signature& signature) {
  garbage_.signatures.emplace_back(&signature);
  table_.erase(signature);
  std::exchange(signature.linked_to_, nullptr)->signature_bytes -= signature.charge_.size();
  signature_bytes_ -= signature.charge_.size();
  IntrusiveList<Signature, ByAge>::remove(signature);
  IntrusiveList<Signature, ByEntry>::remove(signature);
  IntrusiveList<Signature, ByOwner>::remove(signature);
}

MemoryTier::Garbage MemoryTier::take_garbage() {
  Garbage garbage = std::exchange(garbage_, {});
  if (garbage.signatures.empty()) return garbage;
  for (const auto& reader : readers_.all()) {
    // A hazard that has not been validated may dangle, so it is only compared.
    const Signature* const hazard = reader->hazard.load();
    if (hazard == nullptr) continue;
    const auto found =
        std::ranges::find(garbage.signatures, hazard, &std::unique_ptr<Signature>::get);
    if (found == garbage.signatures.end()) continue;
    reader->delays_free = true;
    if (reader->hazard.load() == hazard) garbage_.signatures.push_back(std::move(*found));
  }
  drain_hits();
  return garbage;
}

}  // namespace jitkeep
