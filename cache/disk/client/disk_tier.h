#pragma once

#include "cache/disk/client/client.h"
#include "cache/tier.h"

namespace jitkeep {

/// The entries of this host's store.
class DiskTier final : public Tier {
 public:
  struct Options {
    unsigned compile_jobs = 1;
    Duration lease_timeout = kForever;  ///< How long to wait for another process's build.
  };

  DiskTier(store::Client& store, Options options, Log log);
  static std::unique_ptr<Tier> make(const TierContext& context);

  std::optional<Found> get(const EntryId& id) override;
  bool put(const Label& label, const Rope& payload, const std::string& ir,
           std::unique_ptr<Lease> lease) override;
  void discard(const EntryId& id, std::string_view reason) override;
  /// If the store cannot grant the lease, the caller gets an empty one and builds all the same.
  Claim claim(const EntryId& id, bool needs_slot) override;
  std::vector<ReadableKey> variants(const Digest& request) override;
  std::vector<std::string> values_of_field(const Digest& request, std::string_view field) override;
  std::vector<ReadableKey> related(const ReadableKey& missed) override;
  bool is_enabled() const override { return store_.is_enabled(); }
  void add_totals(Stats& stats) const override { stats.disk_writes += writes_; }

 private:
  /// It lasts as long as its connection.
  struct StoreLease final : Lease {
    Semaphore::Permit job;
    std::optional<store::Connection> connection;
  };

  std::optional<Found> open(const EntryId& id, ByteView sealed);

  store::Client& store_;
  const Options options_;
  const Log log_;
  Semaphore jobs_;
  std::atomic<std::uint64_t> writes_ = 0;
};

}  // namespace jitkeep
