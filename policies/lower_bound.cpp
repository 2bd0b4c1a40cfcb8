#include "policies/lower_bound.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace jitkeep {

LowerBound::LowerBound(std::span<const Access> accesses)
    : steps_(static_cast<double>(accesses.size())) {
  std::vector<const Access*> last_use(count_keys(accesses));
  for (const Access& access : accesses) {
    const Access* const last = std::exchange(last_use[access.key], &access);
    if (last == nullptr) {
      first_uses_ += access.miss_cost;
    } else {
      const auto steps = static_cast<double>(&access - last);
      best_first_.push_back({.size = last->size,
                             .byte_steps = static_cast<double>(last->size.value) * steps,
                             .saving = access.miss_cost});
    }
  }
  std::ranges::sort(best_first_, std::greater(), [](const Reuse& reuse) {
    return reuse.byte_steps > 0 ? reuse.saving.count() / reuse.byte_steps
                                : std::numeric_limits<double>::infinity();
  });
}

TotalTime LowerBound::at(ByteCount limit) const {
  TotalTime cost = first_uses_;
  double room = static_cast<double>(limit.value) * steps_;
  for (const Reuse& reuse : best_first_) {
    const double given = reuse.size <= limit ? std::min(reuse.byte_steps, room) : 0;
    room -= given;
    if (given < reuse.byte_steps) cost += reuse.saving * (1 - given / reuse.byte_steps);
  }
  return cost;
}

}  // namespace jitkeep
