#include "cache/disk/server/disk_evictor.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "policies/built_in.h"
#include "policies/replay.h"

namespace jitkeep::store {
namespace {

using Sample = std::vector<Catalog::Sampled>;

constexpr std::size_t kRunLength = 1024;
/// A ghost that is dropped shortens the replay's gaps between uses, which flatters LRU.
constexpr std::size_t kMostGhostsPerEntry = 4;
/// So that ghosts, at about 64 bytes, stay within the room that DiskPlan leaves beside the entries.
constexpr ByteCount kEntryBytesPerGhost{1600};
/// Of a run's bytes. Choosing that many at once spreads the cost of the replay.
constexpr double kLeastShare = 1.0 / 16;

std::vector<Access> accesses_of(const Sample& sample) {
  std::vector<std::pair<Duration, std::uint32_t>> uses;
  for (std::uint32_t key = 0; key < sample.size(); ++key) {
    for (const Duration time : sample[key].history.uses) uses.emplace_back(time, key);
  }
  std::ranges::sort(uses);
  std::vector<Access> accesses;
  accesses.reserve(uses.size());
  for (const auto& [time, key] : uses) {
    accesses.push_back({key, sample[key].history.size, sample[key].history.compile_time});
  }
  return accesses;
}

/// Positions in the sample: first what a cache of that size would not hold, each part by last use.
/// Ghosts go by TinyLFU, which needs the oldest of them: it could never take the lead without.
std::vector<std::size_t> least_wanted_first(const Sample& sample, ByteCount room) {
  const std::vector<Access> accesses = accesses_of(sample);
  const std::vector<bool> held = replay(accesses, kDefaultPolicy, room).held;
  const std::vector<bool> frequent = replay(accesses, "tinylfu", room).held;
  std::vector<std::pair<bool, std::size_t>> ranks(sample.size());
  for (std::size_t step = 0; step < accesses.size(); ++step) {
    const std::uint32_t key = accesses[step].key;
    ranks[key] = {sample[key].stored ? held[key] : frequent[key], step};
  }

  std::vector<std::size_t> order(sample.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t key) { return ranks[key]; });
  return order;
}

}  // namespace

void DiskEvictor::choose(Catalog& catalog, ByteCount quota, ByteCount target) {
  const Sample sample = catalog.sample(next_run_, kRunLength, quota);
  const ByteCount total = catalog.bytes_within(quota);
  if (total <= target) return;

  std::size_t entries = 0;
  ByteCount bytes;
  for (const Catalog::Sampled& sampled : sample) {
    if (!sampled.stored) continue;
    ++entries;
    bytes += sampled.history.size;
    next_run_ = sampled.id;
  }
  const double share = std::max(
      static_cast<double>((total - target).value) / static_cast<double>(total.value), kLeastShare);
  ByteCount to_free{static_cast<std::uint64_t>(static_cast<double>(bytes.value) * share) + 1};

  const ByteCount room = bytes - to_free;
  std::vector<EntryId> ghosts;
  for (const std::size_t position : least_wanted_first(sample, room)) {
    const Catalog::Sampled& sampled = sample[position];
    if (!sampled.stored) {
      ghosts.push_back(sampled.id);
    } else if (to_free > ByteCount{}) {
      victims_.push_back(sampled.id);
      to_free -= sampled.history.size;
    }
  }
  const std::size_t kept = entries - victims_.size();
  const std::size_t wanted =
      std::clamp(room.value / kEntryBytesPerGhost.value, kept, kMostGhostsPerEntry * kept);
  if (ghosts.size() > wanted) catalog.erase_ghosts(std::span(ghosts).first(ghosts.size() - wanted));
}

std::optional<EntryId> DiskEvictor::take() {
  if (victims_.empty()) return std::nullopt;
  const EntryId victim = victims_.front();
  victims_.pop_front();
  return victim;
}

}  // namespace jitkeep::store
