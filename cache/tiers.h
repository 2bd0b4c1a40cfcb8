#pragma once

#include <vector>

#include "cache/tier.h"
#include "support/process/per_process.h"

namespace jitkeep {

/// The nearest comes first.
std::vector<TierFactory> built_in_tiers();

/// A cache's tiers beyond memory, which are made when they are first asked for. Thread-safe.
class Tiers {
 public:
  Tiers(std::vector<TierFactory> factories, const TierContext& context);

  std::vector<Tier*> enabled();
  void add_totals(Stats& stats) const;

 private:
  using List = std::vector<std::unique_ptr<Tier>>;

  PerProcess<List> tiers_;
};

}  // namespace jitkeep
