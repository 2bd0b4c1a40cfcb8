#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "cache/bundle/reader.h"
#include "cache/faults.h"
#include "cache/tier.h"

namespace jitkeep {

/// The bundles of JITKEEP_BUNDLES. Of those that have an entry, the first serves.
class BundleTier final : public Tier {
 public:
  /// Each that cannot be opened gets a warning, and is left out.
  BundleTier(std::span<const std::filesystem::path> paths, Log log);

  static std::unique_ptr<Tier> make(const TierContext& context);

  std::optional<Found> get(const EntryId& id) override;
  bool put(const Label& /*label*/, const Rope& /*payload*/, const std::string& /*ir*/,
           std::unique_ptr<Lease> /*lease*/) override {
    return false;
  }
  void discard(const EntryId& id, std::string_view reason) override;
  std::vector<ReadableKey> variants(const Digest& request) override;
  /// Warns if a bundle has the request, but for another target or compiler.
  void note_miss(const Digest& request, const std::function<ReadableKey()>& missed) override;
  void add_totals(Stats& stats) const override {
    stats.bundle_faults += faults_.count() + unopened_;
  }

 private:
  struct Bundle {
    std::string name;
    bundle::Reader reader;
  };

  /// Until `visit` says that it is done.
  void for_each_bundle(const std::function<bool(const Bundle&)>& visit);

  std::vector<Bundle> bundles_;
  std::uint64_t unopened_ = 0;
  Faults faults_;
};

}  // namespace jitkeep
