#pragma once

#include <atomic>
#include <functional>

#include <jitkeep/stats.h>

#include "cache/bundle/bundle_tier.h"
#include "cache/disk/client/disk_tier.h"
#include "cache/remote/remote_tier.h"
#include "runtime/settings.h"
#include "support/process/per_process.h"

namespace jitkeep {

/// A runtime's tiers beyond memory, as its settings describe them. Thread-safe.
class Tiers {
 public:
  /// `handle_command` answers cachectl, on a background thread.
  Tiers(const Settings& settings, store::Registration::CommandHandler handle_command);

  // Each is null if it is turned off, and is made when it is first asked for.
  BundleTier* bundles() { return settings_.bundles().empty() ? nullptr : &bundles_.get(); }
  DiskTier* disk() { return has_disk_ ? &disk_.get() : nullptr; }
  RemoteTier* remote() { return settings_.remote() ? &remote_.get() : nullptr; }

  /// Zero only stops this runtime's use of the disk.
  void set_disk_limit(ByteCount limit);

  void add_totals(Stats& stats) const;

 private:
  std::unique_ptr<DiskTier> make_disk(store::Registration::CommandHandler handle_command) const;
  std::unique_ptr<RemoteTier> make_remote();

  const Settings& settings_;
  std::atomic<bool> has_disk_;
  std::atomic<ByteCount> explicit_disk_limit_;  ///< Zero for none: no store may be sent that.
  PerProcess<BundleTier> bundles_;
  PerProcess<RemoteTier> remote_;
  PerProcess<DiskTier> disk_;  ///< Last: its thread reads the rest.
};

}  // namespace jitkeep
