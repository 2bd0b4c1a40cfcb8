#include "cache/server/victims.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "policies/built_in.h"
#include "policies/replay.h"

namespace jitkeep::store {
namespace {

using Sample = std::vector<Catalog::Sampled>;

constexpr std::size_t kRunLength = 1024;
/// Of a run's bytes. Dooming that many at once spreads the cost of the replay.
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
std::vector<std::size_t> least_wanted_first(const Sample& sample, ByteCount room) {
  const std::vector<Access> accesses = accesses_of(sample);
  std::vector<bool> held = replay(accesses, kDefaultPolicy, room).held;
  held.resize(sample.size());
  std::vector<std::size_t> last_use(sample.size());
  for (std::size_t step = 0; step < accesses.size(); ++step) last_use[accesses[step].key] = step;

  std::vector<std::size_t> order(sample.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t key) {
    return std::pair<bool, std::size_t>(held[key], last_use[key]);
  });
  return order;
}

}  // namespace

void Victims::choose(Catalog& catalog, ByteCount target) {
  const Sample sample = catalog.sample(next_run_, kRunLength);
  const ByteCount total = catalog.totals().bytes;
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

  std::vector<EntryId> ghosts;
  for (const std::size_t position : least_wanted_first(sample, bytes - to_free)) {
    const Catalog::Sampled& sampled = sample[position];
    if (!sampled.stored) {
      ghosts.push_back(sampled.id);
    } else if (to_free > ByteCount{}) {
      doomed_.push_back(sampled.id);
      to_free -= sampled.history.size;
    }
  }
  const std::size_t wanted = entries - doomed_.size();
  if (ghosts.size() > wanted) catalog.erase_ghosts({ghosts.begin(), ghosts.end() - wanted});
}

std::optional<EntryId> Victims::take() {
  if (doomed_.empty()) return std::nullopt;
  const EntryId victim = doomed_.front();
  doomed_.pop_front();
  return victim;
}

}  // namespace jitkeep::store
