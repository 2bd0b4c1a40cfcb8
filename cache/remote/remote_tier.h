#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include "cache/faults.h"
#include "cache/remote/client.h"
#include "cache/remote/heartbeat.h"
#include "cache/remote/signer.h"
#include "cache/tier.h"

namespace jitkeep {

/// Entries that a fleet shares on Redis or Valkey; docs/formats.md lists the keys. Nothing from the
/// server is decoded before its signature has been checked.
class RemoteTier final : public Tier {
  struct EndLease {
    EntryId id;
    void operator()(RemoteTier* tier) const noexcept { tier->end_lease(id); }
  };

 public:
  static constexpr ByteCount kLargestEntry = 64_MiB;

  struct Options {
    remote::Client::Options client;
    std::string secret;
    bool read_only = false;
    Duration time_to_live = kForever;  ///< From an entry's last use.
    /// A lease is renewed while its holder runs, so this is how long a stopped one holds up others.
    Duration lease_term = std::chrono::seconds(10);
  };

  /// The right to compile one entry for the fleet, if it is not null. Dropping it lets a waiter go
  /// on, and so does the end of its process.
  using Lease = std::unique_ptr<RemoteTier, EndLease>;

  /// `keep` gets each entry that is fetched, for a nearer tier.
  RemoteTier(Options options, Log log, std::function<void(const Entry&)> keep);

  Origin origin() const override { return Origin::remote; }
  std::optional<Artifact> get(const EntryId& id) override;
  void note_damage(const EntryId& id, std::string_view reason) override;
  std::vector<ReadableKey> variants(const Digest& request) override;

  /// If another has the lease, waits for it to end and gives nothing: look for the entry, and then
  /// ask again. After the deadline, or if none can be had, the lease is null.
  std::optional<Lease> lease(const EntryId& id, Clock::time_point deadline);

  /// Whether `put` would write an entry with so much payload and IR. It warns of one too large.
  bool takes(const Label& label, ByteCount content);

  /// It waits for the server, as the process may end at once, and with no `atexit`.
  void put(const Entry& entry);

  std::uint64_t writes() const { return writes_; }
  std::uint64_t faults() const { return faults_.count(); }

 private:
  /// Keeps a key for the time to live.
  remote::Command refresh(const Bytes& key) const;
  std::optional<remote::Reply> read(remote::Command command);
  bool is_leased(const EntryId& id);
  void end_lease_if_abandoned(const EntryId& id);
  void if_lease_is_held_by(ByteView holder, const EntryId& id, const remote::Command& command);
  void renew_leases();
  void end_lease(const EntryId& id) noexcept;

  const Options options_;
  const Log log_;
  const std::function<void(const Entry&)> keep_;
  const remote::Signer signer_;
  const Bytes holder_;  ///< Tells our leases from others'.
  Faults faults_;
  remote::Client client_;
  std::atomic<std::uint64_t> writes_ = 0;

  std::mutex mutex_;
  std::multiset<EntryId> leased_;
  remote::Heartbeat renewals_;  ///< Last: its thread uses the rest.
};

}  // namespace jitkeep
