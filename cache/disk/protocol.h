// The conversation with jitkeep-store. A client sends one Request at a time, and gets that
// request's Reply or a Failure. New requests go at the end of the variant, and a store that is too
// old for one answers it with a Failure.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "cache/disk/resource_limits.h"
#include "cache/disk/runs.h"
#include "cache/records.h"

namespace jitkeep::store {

inline constexpr std::uint32_t kProtocolVersion = 1;

struct Done {};

struct Failure {
  std::string message;
  static auto fields(auto& self) { return std::tie(self.message); }
};

template <class Message>
using Answer = std::variant<typename Message::Reply, Failure>;

/// The first request of every connection.
struct Hello {
  using Reply = std::int32_t;  ///< The store's process ID.
  std::uint32_t version = kProtocolVersion;
  static auto fields(auto& self) { return std::tie(self.version); }
};

/// Gives the sealed artifact, if it is stored. It never waits.
struct Get {
  using Reply = std::optional<Bytes>;
  EntryId id;
  static auto fields(auto& self) { return std::tie(self.id); }
};

/// Gives the sealed artifact, or else the lease to compile it. The lease lasts until the
/// connection sends another Fetch, stores an entry, or closes.
struct Fetch {
  struct Leased {};
  struct Busy {};  ///< Others were compiling for a whole second. Ask again.
  using Reply = std::variant<Bytes, Leased, Busy>;

  /// As `compile_jobs`: the lease is for no compiler, so the host's bound does not concern it.
  static constexpr std::uint32_t kNoSlot = 0;

  EntryId id;
  std::uint32_t compile_jobs = 1;  ///< Raises the host's bound on compiles, if above it.
  bool discard = false;            ///< The stored artifact is damaged.
  static auto fields(auto& self) { return std::tie(self.id, self.compile_jobs, self.discard); }
};

struct Put {
  using Reply = bool;  ///< False if the entry is too large for the disk limit.
  Label label;
  Bytes artifact;
  std::string ir;
  static auto fields(auto& self) { return std::tie(self.label, self.artifact, self.ir); }
};

/// The keys of the request's variants, then the function's newest.
struct Related {
  using Reply = std::vector<ReadableKey>;
  Digest request;
  std::string function;
  static auto fields(auto& self) { return std::tie(self.request, self.function); }
};

/// The distinct values that one field has in a request's variants, the newest first.
struct FieldValues {
  using Reply = std::vector<std::string>;
  Digest request;
  std::string field;
  static auto fields(auto& self) { return std::tie(self.request, self.field); }
};

/// One page of entries in order of their IDs; empty at the end.
struct List {
  using Reply = std::vector<EntrySummary>;
  std::optional<EntryId> after;
  static auto fields(auto& self) { return std::tie(self.after); }
};

/// Reads an entry without counting a hit.
struct Inspect {
  struct Contents {
    Bytes artifact;
    std::string ir;
    static auto fields(auto& self) { return std::tie(self.artifact, self.ir); }
  };
  using Reply = std::optional<Contents>;
  EntryId id;
  static auto fields(auto& self) { return std::tie(self.id); }
};

struct DiskTotals {
  std::uint64_t entries = 0;
  ByteCount entry_bytes;
  ByteCount disk_bytes;  ///< Blocks that the database's files really take.
  ByteCount limit;
  static auto fields(auto& self) {
    return std::tie(self.entries, self.entry_bytes, self.disk_bytes, self.limit);
  }
};

struct GetTotals {
  using Reply = DiskTotals;
};

/// Sets the directory's limit, and evicts what does not fit.
struct SetLimit {
  using Reply = Done;
  ByteCount limit;
  static auto fields(auto& self) { return std::tie(self.limit); }
};

struct Clear {
  using Reply = DiskTotals;  ///< What there was before.
};

/// Announces a live process and turns the connection around: from then on the store sends each
/// Command, and the process answers with its Status.
struct Register {
  using Reply = Done;
  RunId identity;
  static auto fields(auto& self) { return std::tie(self.identity); }
};

struct LiveProcess {
  RunId identity;
  std::optional<Status> status;  ///< Without its journal. Nothing if it did not answer in time.
  static auto fields(auto& self) { return std::tie(self.identity, self.status); }
};

/// Passes a command on to every runtime of a process.
struct SendCommand {
  using Reply = std::vector<LiveProcess>;
  static constexpr std::int32_t kEveryone = 0;

  Command command = Report();
  std::int32_t pid = kEveryone;
  static auto fields(auto& self) { return std::tie(self.command, self.pid); }
};

/// The last to start comes last. Live ones are as they last answered.
struct GetRuns {
  using Reply = std::vector<Run>;
};

/// Removes entries with their histories. Their space comes back in time, or by Compact.
struct Erase {
  using Reply = Done;
  std::vector<EntryId> ids;
  static auto fields(auto& self) { return std::tie(self.ids); }
};

/// Gives back the space of erased entries, in steps that are short enough to wait for.
struct Compact {
  using Reply = std::optional<std::uint32_t>;  ///< The next step, if there is one.
  std::uint32_t step = 0;
  static auto fields(auto& self) { return std::tie(self.step); }
};

/// A Put whose artifact follows in parts, so that the store never holds it in memory.
struct PutLarge {
  using Reply = bool;  ///< False if the entry is too large for the disk limit.
  Label label;
  ByteCount artifact_size;
  std::string ir;
  static auto fields(auto& self) { return std::tie(self.label, self.artifact_size, self.ir); }
};

/// The last one stores the entry.
struct PutPart {
  using Reply = Done;
  static constexpr ByteCount kSize = 1_MiB;
  Bytes bytes;
  static auto fields(auto& self) { return std::tie(self.bytes); }
};

/// The program's own disk limit, for what this connection stores. See BoundedStore.
struct LimitWrites {
  using Reply = Done;
  ByteCount limit;
  static auto fields(auto& self) { return std::tie(self.limit); }
};

/// Offers to start a store in this one's place. It agrees if that one would be less restricted.
struct TakeOver {
  using Reply = bool;  ///< Whether the store is about to exit.
  ResourceLimits limits;
  static auto fields(auto& self) { return std::tie(self.limits); }
};

using Request = std::variant<Hello, Fetch, Put, Related, List, Inspect, GetTotals, SetLimit, Clear,
                             Register, SendCommand, Get, FieldValues, Erase, Compact, GetRuns,
                             PutLarge, PutPart, LimitWrites, TakeOver>;

}  // namespace jitkeep::store
