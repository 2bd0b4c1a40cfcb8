#include "policies/ghost_table.h"

#include <algorithm>
#include <utility>

namespace jitkeep {
namespace {

std::uint32_t fingerprint_of(const Digest& key) {
  return static_cast<std::uint32_t>(std::hash<Digest>()(key)) | 1U;
}

}  // namespace

void GhostTable::make_room_for(std::size_t keys) {
  const std::size_t fewest = keys / Bucket().size() + 1;
  if (buckets_.size() >= fewest && buckets_.size() <= 2 * fewest) return;
  for (const Bucket& bucket : std::exchange(buckets_, SlabVector<Bucket>(fewest * 3 / 2))) {
    for (const Slot& ghost : bucket) {
      if (ghost.fingerprint != 0) place(ghost);
    }
  }
}

void GhostTable::put(const Digest& key, Stamp stamp) {
  if (buckets_.empty()) return;
  take(key);
  place({.fingerprint = fingerprint_of(key), .stamp = stamp});
}

std::optional<GhostTable::Stamp> GhostTable::stamp_of(const Digest& key) {
  const Slot* const slot = find(key);
  return slot != nullptr ? std::optional(slot->stamp) : std::nullopt;
}

std::optional<GhostTable::Stamp> GhostTable::take(const Digest& key) {
  Slot* const slot = find(key);
  if (slot == nullptr) return std::nullopt;
  return std::exchange(*slot, {}).stamp;
}

GhostTable::Bucket& GhostTable::bucket_of(std::uint32_t fingerprint) {
  return buckets_[fingerprint * buckets_.size() >> 32U];
}

GhostTable::Slot* GhostTable::find(const Digest& key) {
  if (buckets_.empty()) return nullptr;
  const std::uint32_t fingerprint = fingerprint_of(key);
  Bucket& bucket = bucket_of(fingerprint);
  auto* const found = std::ranges::find(bucket, fingerprint, &Slot::fingerprint);
  return found != bucket.end() ? found : nullptr;
}

void GhostTable::place(Slot ghost) {
  *std::ranges::min_element(bucket_of(ghost.fingerprint), {}, [&](const Slot& slot) {
    return std::pair(slot.fingerprint != 0, static_cast<std::int32_t>(slot.stamp - ghost.stamp));
  }) = ghost;
}

}  // namespace jitkeep
