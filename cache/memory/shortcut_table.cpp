#include "cache/memory/shortcut_table.h"

namespace jitkeep {

ShortcutTable::ShortcutTable() { arrays_[0] = Mapping({kSmallestArray * sizeof(Slot)}); }

bool ShortcutTable::contains(const ShortcutKey& key) const {
  std::atomic<Shortcut*> unneeded_hazard;
  return find(key, unneeded_hazard) != nullptr;
}

void ShortcutTable::insert(Shortcut& shortcut) {
  if (size_ >= current().size() / 2) move_to(level_ + 1);
  place(current(), shortcut);
  ++size_;
}

void ShortcutTable::erase(const Shortcut& shortcut) {
  const std::span<Slot> slots = current();
  const std::size_t mask = slots.size() - 1;
  std::size_t hole = shortcut.hash() & mask;
  while (slots[hole].shortcut != &shortcut) hole = (hole + 1) & mask;

  // Pull back the later members of the run that may sit in the hole, so no tombstones build up.
  for (std::size_t next = (hole + 1) & mask; slots[next].shortcut != nullptr;
       next = (next + 1) & mask) {
    const std::size_t displacement = (next - slots[next].hash) & mask;
    if (displacement < ((next - hole) & mask)) continue;
    slots[hole].hash.store(slots[next].hash, std::memory_order_relaxed);
    slots[hole].shortcut = slots[next].shortcut.load();
    hole = next;
  }
  slots[hole].shortcut = nullptr;

  --size_;
  if (level_ > 0 && size_ < slots.size() / 8) move_to(level_ - 1);
}

void ShortcutTable::place(std::span<Slot> slots, Shortcut& shortcut) {
  const std::size_t mask = slots.size() - 1;
  std::size_t index = shortcut.hash() & mask;
  while (slots[index].shortcut != nullptr) index = (index + 1) & mask;
  slots[index].hash.store(shortcut.hash(), std::memory_order_relaxed);
  slots[index].shortcut = &shortcut;
}

void ShortcutTable::move_to(std::size_t level) {
  if (arrays_.at(level).data() == nullptr) {
    arrays_[level] = Mapping({(kSmallestArray << level) * sizeof(Slot)});
  }
  const std::span<Slot> old_slots = current();
  for (const Slot& slot : old_slots) {
    if (Shortcut* const shortcut = slot.shortcut) place(array(level), *shortcut);
  }
  level_ = level;
  for (Slot& slot : old_slots) slot.shortcut = nullptr;
  discard_pages(old_slots.data(), {old_slots.size_bytes()});
}

}  // namespace jitkeep
