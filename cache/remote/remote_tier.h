#pragma once

#include <atomic>
#include <memory>
#include <set>

#include "cache/faults.h"
#include "cache/remote/client.h"
#include "cache/remote/signer.h"
#include "cache/tier.h"
#include "support/threads/background_runner.h"

namespace jitkeep {

/// Entries that a fleet shares on Redis or Valkey; docs/formats.md lists the keys. Nothing from the
/// server is decoded before its signature has been checked.
class RemoteTier final : public Tier {
 public:
  static constexpr ByteCount kLargestEntry = 64_MiB;

  struct Options {
    remote::ConnectionOptions client;
    std::string secret;
    bool read_only = false;
    Duration time_to_live = kForever;  ///< From an entry's last use.
    /// A lease is renewed while its holder runs, so this is how long a stopped one holds up others.
    Duration lease_term = std::chrono::seconds(10);
    Duration lease_timeout = kForever;  ///< How long to wait for another host's build.
  };

  RemoteTier(Options options, Log log);
  static std::unique_ptr<Tier> make(const TierContext& context);

  std::optional<Found> get(const EntryId& id) override;
  /// It waits for the server, as the process may end at once, and with no `atexit`.
  bool put(const Label& label, const Rope& payload, const std::string& ir,
           std::unique_ptr<Lease> lease) override;
  void discard(const EntryId& id, std::string_view reason) override;
  /// The lease also ends with its process. If none can be had, it is an empty one.
  Claim claim(const EntryId& id, bool needs_slot) override;
  std::vector<ReadableKey> variants(const Digest& request) override;
  void add_totals(Stats& stats) const override;

 private:
  struct FleetLease final : Lease {
    FleetLease(RemoteTier& owner, const EntryId& leased) : tier(owner), id(leased) {}
    ~FleetLease() override { tier.end_lease(id); }

    RemoteTier& tier;
    EntryId id;
  };

  /// Keeps a key for the time to live.
  remote::Command refresh(const Bytes& key) const;
  std::optional<remote::Reply> read(remote::Command command);
  /// If another has the lease, waits for it to end and gives null.
  std::unique_ptr<Lease> try_to_lease(const EntryId& id, Clock::time_point deadline);
  bool start_renewals();
  bool is_leased(const EntryId& id);
  void end_lease_if_abandoned(const EntryId& id);
  void if_lease_is_held_by(ByteView holder, const EntryId& id, const remote::Command& command);
  void renew_leases();
  void end_lease(const EntryId& id) noexcept;

  const Options options_;
  const Log log_;
  const remote::Signer signer_;
  const Bytes holder_;  ///< Tells our leases from others'.
  Faults faults_;
  remote::Client client_;
  std::atomic<std::uint64_t> writes_ = 0;
  PlainMutex mutex_;
  std::multiset<EntryId> leased_ GUARDED_BY(mutex_);
  bool is_renewing_ GUARDED_BY(mutex_) = false;
  BackgroundRunner renewals_{"jitkeep-remote"};  ///< Last: its thread uses the rest.
};

}  // namespace jitkeep
