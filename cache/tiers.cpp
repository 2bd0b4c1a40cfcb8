#include "cache/tiers.h"

#include "cache/bundle/bundle_tier.h"
#include "cache/disk/client/disk_tier.h"
#include "cache/remote/remote_tier.h"
#include "cache/settings/settings.h"

namespace jitkeep {

std::unique_ptr<Tier> BundleTier::make(const TierContext& context) {
  const Settings& settings = context.settings;
  if (settings.bundles().empty()) return nullptr;
  return std::make_unique<BundleTier>(settings.bundles(), Log(settings.log_level()));
}

std::unique_ptr<Tier> DiskTier::make(const TierContext& context) {
  const Settings& settings = context.settings;
  const Options options{.compile_jobs = settings.compile_jobs(),
                        .lease_patience = settings.compile_timeout()};
  return std::make_unique<DiskTier>(context.store, options, Log(settings.log_level()));
}

std::unique_ptr<Tier> RemoteTier::make(const TierContext& context) {
  const Settings& settings = context.settings;
  if (!settings.remote()) return nullptr;
  const Options options{
      .client = {.address = *settings.remote(), .timeout = settings.remote_timeout()},
      .secret = settings.remote_secret(),
      .read_only = settings.remote_read_only(),
      .time_to_live = settings.remote_ttl(),
      .lease_patience = settings.compile_timeout()};
  return std::make_unique<RemoteTier>(options, Log(settings.log_level()));
}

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
