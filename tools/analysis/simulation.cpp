#include "analysis/simulation.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "policies/built_in.h"
#include "policies/lower_bound.h"
#include "support/system/machine.h"

namespace jitkeep::cachectl {
namespace {

constexpr double kNearOptimal = 1.05;
constexpr double kClearlyBetter = 0.97;
constexpr unsigned kMostThreads = 4;

TotalTime least_cost(const Simulation::Row& row) {
  return std::ranges::min_element(row.replays, {}, &Replay::cost)->cost;
}

}  // namespace

WorkingSet::WorkingSet(std::span<const Access> accesses)
    : uses(accesses.size()), keys(count_keys(accesses)) {
  std::vector<bool> seen(keys);
  for (const auto& [key, size, miss_cost] : accesses) {
    if (seen[key]) continue;
    seen[key] = true;
    bytes += size;
    largest_entry = std::max(largest_entry, size);
    first_uses += miss_cost;
  }
}

std::vector<ByteCount> limits_for(const WorkingSet& working_set) {
  std::vector<ByteCount> limits;
  for (const unsigned percent : {1, 2, 5, 10, 25, 50, 75, 100}) {
    const ByteCount part = std::max(working_set.bytes * percent / 100, working_set.largest_entry);
    limits.push_back({round_up_in_steps(part.value, 8)});
  }
  limits.erase(std::ranges::unique(limits).begin(), limits.end());
  return limits;
}

Simulation::Simulation(std::span<const Access> accesses, std::vector<Policy> to_try,
                       std::span<const ByteCount> limits,
                       const std::function<void(std::size_t done, std::size_t total)>& progress)
    : policies(std::move(to_try)) {
  const LowerBound bound(accesses);
  for (const ByteCount limit : limits) {
    rows.push_back({limit, bound.at(limit), std::vector<Replay>(policies.size())});
  }

  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t job = next++; job < rows.size() * policies.size(); job = next++) {
      progress(job, rows.size() * policies.size());
      Row& row = rows[job / policies.size()];
      const std::size_t policy = job % policies.size();
      row.replays[policy] = replay(accesses, policies[policy], row.limit);
    }
  };
  std::vector<std::future<void>> threads(std::min(usable_cores(), kMostThreads));
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.get();
}

Simulation::Advice Simulation::advice() const {
  const TotalTime least = least_cost(*std::ranges::min_element(rows, {}, least_cost));
  const auto row = std::ranges::find_if(
      rows, [&](const Row& at) { return least_cost(at) <= least * kNearOptimal; });
  std::size_t policy =
      std::ranges::find(policies, kDefaultPolicy, &Policy::name) - policies.begin();
  if (policy == policies.size() || least_cost(*row) < row->replays[policy].cost * kClearlyBetter) {
    policy = std::ranges::min_element(row->replays, {}, &Replay::cost) - row->replays.begin();
  }
  return {.row = static_cast<std::size_t>(row - rows.begin()), .policy = policy};
}

}  // namespace jitkeep::cachectl
