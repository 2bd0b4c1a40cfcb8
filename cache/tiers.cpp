#include "cache/tiers.h"

#include "cache/bundle/bundle_tier.h"
#include "cache/disk/client/disk_tier.h"
#include "cache/remote/remote_tier.h"

namespace jitkeep {

// Leases are taken in this order too, so whoever holds one for the fleet already has a compile
// slot, and waits for nobody.
std::vector<TierFactory> built_in_tiers() {
  return {&BundleTier::make, &DiskTier::make, &RemoteTier::make};
}

Tiers::Tiers(std::vector<TierFactory> factories, const TierContext& context)
    : tiers_([factories = std::move(factories), context] {
        auto tiers = std::make_unique<List>();
        for (const TierFactory make : factories) tiers->push_back(make(context));
        std::erase(*tiers, nullptr);
        return tiers;
      }) {}

std::vector<Tier*> Tiers::enabled() {
  std::vector<Tier*> enabled;
  for (const auto& tier : tiers_.get()) {
    if (tier->is_enabled()) enabled.push_back(tier.get());
  }
  return enabled;
}

void Tiers::add_totals(Stats& stats) const {
  if (const List* const tiers = tiers_.existing()) {
    for (const auto& tier : *tiers) tier->add_totals(stats);
  }
}

}  // namespace jitkeep
