#pragma once

#include "cache/control/control_channel.h"
#include "cache/diagnostics/output/access_log.h"
#include "cache/loader.h"

namespace jitkeep {

/// The whole cache: memory, the tiers behind it, its limits and its diagnostics. It knows no
/// compiler. Thread-safe.
class TieredCache {
 public:
  /// The settings must outlive it. It starts no process and touches no file before the first miss.
  explicit TieredCache(const Settings& settings, std::vector<TierFactory> tiers = built_in_tiers());

  /// Before the first request. The listener must last until `stop_threads`.
  void add_listener(CacheListener& listener) { listeners_.push_back(&listener); }
  void stop_threads();

  // A hit, by a signature. It takes no lock and writes nothing shared.

  /// For those that `obtain` made. Null if there is none.
  Recipe::Object find(const SignatureKey& signature);
  /// For those that were given to `link`. Calls `use` if there is one, and says whether there was.
  template <class Derived>
  bool use_signature(const SignatureKey& signature, const auto& use) {
    const MemoryTier::ReadGuard known = memory_.read(signature);
    if (!known) return false;
    record(known.as<Derived>().entry());
    use(known.as<Derived>());
    return true;
  }

  // A miss, or a request that has no signature.

  /// The entry becomes one of the owner's.
  Obtained obtain(Recipe& recipe, OwnerIndex& owner);
  /// The same, and from now on the signature leads to it. That is charged `size` more.
  Obtained obtain(Recipe& recipe, OwnerIndex& owner, const SignatureKey& signature,
                  ByteCount size = {});
  /// The same in two steps, for a signature of the caller's own kind. See MemoryTier::link.
  Obtained obtain(Recipe& recipe);
  Obtained obtain_stored(Recipe& recipe, const Tier& tier);  ///< See Loader::obtain_stored.
  void link(std::unique_ptr<Signature> signature, OwnerIndex& owner, ByteCount size,
            ByteCount shared = {}, const MemoryTier::Replaces& replaces = MemoryTier::is_absent);
  /// For an object whose load or compile has been counted already. It stays in memory alone.
  void insert(Recipe& recipe, OwnerIndex& owner);
  /// Counts a hit by a key, if that is in memory.
  void touch(const Digest& key);

  Stats stats();
  Explanation explain();
  void configure(const Config& changes);
  /// Empties memory, and has the listeners do so too.
  void trim();
  void clear(OwnerIndex& owner, std::string_view name);

  const Settings& settings() const { return settings_; }  ///< Those that it started with.
  MemoryTier& memory() { return memory_; }
  LimitMonitor& limits() { return limits_; }
  MissReporter& reporter() { return reporter_; }
  Tiers& tiers() { return tiers_; }
  Loader& loader() { return loader_; }
  store::Client& store() { return store_; }
  ControlChannel& control() { return control_; }

 private:
  void record(const Digest& key) {
    if (is_recording_) [[unlikely]]
      write_access(key);
  }
  void write_access(const Digest& key);
  store::Status handle_command(const store::Command& command);

  // Each member outlives the later ones, which use it.
  const Settings& settings_;
  const Log log_;
  const bool is_recording_;
  std::vector<CacheListener*> listeners_;
  PerProcess<AccessLog> access_log_;
  MemoryTier memory_;
  MissReporter reporter_;
  store::Client store_;
  Tiers tiers_;
  LimitMonitor limits_;
  Loader loader_;
  ControlChannel control_;
};

/// A builder or a traced body may call the cache again, and each level takes kilobytes.
void check_stack(const std::string& function);

}  // namespace jitkeep
