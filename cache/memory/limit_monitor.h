#pragma once

#include <atomic>
#include <filesystem>
#include <optional>

#include <jitkeep/stats.h>

#include "cache/listener.h"
#include "cache/memory/memory_tier.h"
#include "cache/settings/settings.h"
#include "support/process/fork_safety.h"
#include "support/process/per_process.h"
#include "support/threads/background_runner.h"

namespace jitkeep {

/// Decides the limits of the memory tier, from what the user set and the room that the cgroup has,
/// and releases idle entries. It has a thread only if there is a soft limit or a cgroup to watch.
/// Thread-safe.
class LimitMonitor {
 public:
  /// `root` is where /proc and /sys are.
  LimitMonitor(const Settings& settings, MemoryTier& memory,
               const std::vector<CacheListener*>& listeners, std::filesystem::path root = "/");

  /// Takes the limits of the memory tier that `changes` sets.
  void configure(const Config& changes);

  // A framework keeps all its code without jitkeep, so no default may make it thrash. These do
  // nothing to a limit that the user has set.
  void use_default_for_adapters();
  /// Makes room for an entry that the limit has pushed out, or that takes much of it. It stops at
  /// half of the memory.
  void raise_default_for(ByteCount size, bool was_pushed_out);

  /// Nothing unless the user has set one.
  std::optional<ByteCount> explicit_limit();

  /// For each miss, so that a runtime that is never used, or a forked child, has no thread yet.
  void start_if_needed();
  void stop() { runner_.reset(); }

  /// One round of its thread's work.
  void tick();

  void add_totals(Stats& stats) const;

 private:
  void apply_limits() REQUIRES(mutex_);

  const Log log_;
  const std::filesystem::path root_;
  MemoryTier& memory_;
  const std::vector<CacheListener*>& listeners_;

  Mutex mutex_;
  std::optional<ByteCount> hard_limit_ GUARDED_BY(mutex_);  ///< Unset, it follows the cgroup.
  std::optional<ByteCount> soft_limit_ GUARDED_BY(mutex_);
  ByteCount default_for_adapters_ GUARDED_BY(mutex_);  ///< Zero without them.
  std::uint64_t max_entries_ GUARDED_BY(mutex_);
  bool warned_of_cgroup_ GUARDED_BY(mutex_) = false;

  std::atomic<ByteCount> soft_limit_in_force_;
  std::atomic<bool> has_work_ = false;
  std::atomic<std::uint64_t> idle_evictions_ = 0;
  PerProcess<BackgroundRunner> runner_;  ///< Last: its thread reads the rest.
};

}  // namespace jitkeep
