#include "cache/memory/signature_table.h"

namespace jitkeep {

SignatureTable::SignatureTable() { arrays_[0] = Mapping({kSmallestArray * sizeof(Slot)}); }

Signature* SignatureTable::at(const SignatureKey& key) const {
  std::atomic<Signature*> unneeded_hazard;
  return find(key, unneeded_hazard);
}

void SignatureTable::insert(Signature& signature) {
  if (size_ >= current().size() / 2) move_to(level_ + 1);
  place(current(), signature);
  ++size_;
}

void SignatureTable::erase(const Signature& signature) {
  const std::span<Slot> slots = current();
  const std::size_t mask = slots.size() - 1;
  std::size_t hole = signature.hash() & mask;
  while (slots[hole].signature != &signature) hole = (hole + 1) & mask;

  // Pull back the later members of the run that may sit in the hole, so no tombstones build up.
  for (std::size_t next = (hole + 1) & mask; slots[next].signature != nullptr;
       next = (next + 1) & mask) {
    const std::size_t displacement = (next - slots[next].hash) & mask;
    if (displacement < ((next - hole) & mask)) continue;
    slots[hole].hash.store(slots[next].hash, std::memory_order_relaxed);
    slots[hole].signature = slots[next].signature.load();
    hole = next;
  }
  slots[hole].signature = nullptr;

  --size_;
  if (level_ > 0 && size_ < slots.size() / 8) move_to(level_ - 1);
}

void SignatureTable::place(std::span<Slot> slots, Signature& signature) {
  const std::size_t mask = slots.size() - 1;
  std::size_t index = signature.hash() & mask;
  while (slots[index].signature != nullptr) index = (index + 1) & mask;
  slots[index].hash.store(signature.hash(), std::memory_order_relaxed);
  slots[index].signature = &signature;
}

void SignatureTable::move_to(std::size_t level) {
  if (arrays_.at(level).data() == nullptr) {
    arrays_[level] = Mapping({(kSmallestArray << level) * sizeof(Slot)});
  }
  const std::span<Slot> old_slots = current();
  for (const Slot& slot : old_slots) {
    if (Signature* const signature = slot.signature) place(array(level), *signature);
  }
  level_ = level;
  for (Slot& slot : old_slots) slot.signature = nullptr;
  discard_pages(old_slots.data(), {old_slots.size_bytes()});
}

}  // namespace jitkeep
