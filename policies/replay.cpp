#include "policies/replay.h"

#include <algorithm>
#include <cstring>

#include "policies/ranking.h"
#include "support/encoding/digest.h"
#include "support/fail.h"

namespace jitkeep {
namespace {

/// Caches keys alone.
class SimulatedCache {
 public:
  SimulatedCache(std::size_t keys, const Policy& policy, ByteCount limit)
      : limit_(limit),
        slots_(keys),
        ranking_(
            policy, [this](const Digest& key) { return &slots_.at(number_in(key)); },
            [](std::string_view fault) { fail(ErrorCode::bad_config, "{}", fault); }) {}

  /// Whether it was a hit.
  bool access(const Access& access) {
    Slot& slot = slots_[access.key];
    const bool hit = slot.is_ranked();
    if (hit) {
      ranking_.use(slot);
    } else if (access.size <= limit_) {
      while (used_ > limit_ - access.size) evict(*ranking_.victim());
      admit(slot, access);
    }
    return hit;
  }

  bool holds(std::size_t key) const { return slots_[key].is_ranked(); }
  ByteCount peak_history() const { return ranking_.bytes_per_member() * most_entries_; }

 private:
  struct Slot : Ranking::Member {
    Digest digest;
  };

  // A key's digest ends in its number. Policies hash its start.
  static constexpr std::size_t kNumberAt = sizeof(Digest) - sizeof(std::uint32_t);

  static Digest digest_for(std::uint32_t number) {
    Digest digest = digest_of(raw_bytes(number));
    std::memcpy(&digest.bytes[kNumberAt], &number, sizeof number);
    return digest;
  }

  static std::uint32_t number_in(const Digest& digest) {
    return read_raw<std::uint32_t>(digest.view(), kNumberAt);
  }

  void admit(Slot& slot, const Access& access) {
    slot.digest = digest_for(access.key);
    slot.key = &slot.digest;
    slot.size = access.size;
    slot.miss_cost = access.miss_cost;
    ranking_.add(slot);
    used_ += slot.size;
    most_entries_ = std::max(most_entries_, ++entries_);
  }

  void evict(Ranking::Member& member) {
    ranking_.remove(member);
    used_ -= member.size;
    --entries_;
  }

  const ByteCount limit_;
  std::vector<Slot> slots_;
  Ranking ranking_;
  ByteCount used_;
  std::size_t entries_ = 0;
  std::size_t most_entries_ = 0;
};

}  // namespace

std::size_t count_keys(std::span<const Access> accesses) {
  return accesses.empty() ? 0 : std::size_t{std::ranges::max(accesses, {}, &Access::key).key} + 1;
}

Replay replay(std::span<const Access> accesses, const Policy& policy, ByteCount limit) {
  const std::size_t keys = count_keys(accesses);
  SimulatedCache cache(keys, policy, limit);
  Replay outcome;
  for (const Access& access : accesses) {
    if (cache.access(access)) continue;
    ++outcome.misses;
    outcome.cost += access.miss_cost;
  }
  outcome.history = cache.peak_history();
  for (std::size_t key = 0; key < keys; ++key) outcome.held.push_back(cache.holds(key));
  return outcome;
}

}  // namespace jitkeep
