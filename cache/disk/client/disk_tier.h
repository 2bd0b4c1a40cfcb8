#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cache/control/registration.h"
#include "cache/disk/client/connection.h"
#include "cache/faults.h"
#include "cache/tier.h"
#include "support/log.h"
#include "support/threads/semaphore.h"

namespace jitkeep {

/// A process's view of the store.
class DiskTier final : public Tier {
 public:
  struct Options {
    std::filesystem::path directory;  ///< Empty when the environment names none.
    std::filesystem::path helpers;
    std::optional<ByteCount> limit;  ///< Unset is the default, or the directory's if more.
    store::Trust trust = store::Trust::own_user;
    unsigned compile_jobs = 1;
    Duration lease_patience = kForever;  ///< How long to wait for another process's compile.
    Duration retry_pause = std::chrono::seconds(30);  ///< How long an unusable store is left alone.
  };

  /// The right to compile one entry. Dropping it lets a waiter take over. It is empty when the
  /// store could not grant it, and the caller then compiles all the same.
  class Lease {
   private:
    friend class DiskTier;
    Semaphore::Permit job_;
    std::optional<store::Connection> connection_;
  };

  /// Who will make a missing entry. A user's builder takes no compile slot, as it may itself wait
  /// for a compile.
  enum class Maker : std::uint8_t { compiler, builder };

  struct Totals {
    std::uint64_t writes = 0;
    std::uint64_t faults = 0;
    ByteCount store_resident;
  };

  /// `handle_command` answers cachectl, on a background thread.
  DiskTier(Options options, Log log, store::Registration::CommandHandler handle_command);

  Origin origin() const override { return Origin::disk; }
  std::optional<Artifact> get(const EntryId& id) override;
  void note_damage(const EntryId& id, std::string_view reason) override;  ///< Erases it too.
  std::vector<ReadableKey> variants(const Digest& request) override;
  std::vector<std::string> values_of_field(const Digest& request, std::string_view field) override;

  /// If the entry is not stored, waits while another process compiles it, or while this process or
  /// the host has no compile slot free.
  std::variant<Artifact, Lease> fetch(const EntryId& id, Maker maker = Maker::compiler);

  /// Drops an entry that `fetch` gave but that could not be used. The caller compiles it again.
  Lease replace_damaged(const EntryId& id, std::string_view reason, Maker maker = Maker::compiler);

  /// Says whether it is now on disk.
  bool put(Lease lease, const ReadableKey& key, const Artifact& artifact, const std::string& ir);
  bool put(Lease lease, const Label& label, const Rope& payload, const std::string& ir);

  std::vector<ReadableKey> related(const Digest& request, const std::string& function);

  std::vector<EntryId> entries_where(const std::function<bool(const ReadableKey&)>& is_wanted);
  void erase(std::vector<EntryId> ids);

  void set_limit(ByteCount limit) { limit_ = limit; }

  /// Lets cachectl see a process that has nothing to store. It tries once, and gives no warning.
  void register_process();

  /// Has the store take this process's history now, as the process may end without `atexit`.
  void hand_over_history();

  Totals totals() const;

 private:
  std::variant<Bytes, Lease> claim(const EntryId& id, Maker maker, bool discard);
  template <class Message>
  std::optional<typename Message::Reply> ask_briefly(const Message& message);
  template <class Message>
  std::optional<typename Message::Reply> ask(std::optional<store::Connection>& connection,
                                             const Message& message);
  /// Gives what `talk` does with a connection, or nothing after a fault.
  template <class Talk>
  auto converse(std::optional<store::Connection>& connection, const Talk& talk)
      -> std::optional<decltype(talk(*connection))>;
  std::optional<store::Connection> take_connection(bool fresh);
  void note_refusal(const store::Refusal& refusal);
  void give_back(std::optional<store::Connection>& connection);
  void warn_of_damage(const EntryId& id, std::string_view reason);

  // These need the lock.
  store::Connection connect();
  void give_up(const Error& error);

  const Options options_;
  const Log log_;
  const store::Registration::CommandHandler handle_command_;
  const Duration started_ = unix_time();
  std::atomic<bool> has_tried_to_register_ = false;

  std::atomic<std::uint64_t> writes_ = 0;
  Faults faults_;
  std::atomic<pid_t> store_pid_ = 0;
  std::atomic<ByteCount> limit_ = options_.limit.value_or(ByteCount{});  ///< Zero if unset.

  // These bound the connections, however many threads miss at once.
  Semaphore brief_requests_;
  Semaphore jobs_;

  std::mutex mutex_;
  Clock::time_point paused_until_;
  std::vector<store::Connection> idle_;
  std::unique_ptr<store::Registration> registration_;  ///< Last: its thread reads the rest.
};

}  // namespace jitkeep
