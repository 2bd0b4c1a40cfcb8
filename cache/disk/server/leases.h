#pragma once

#include <sys/types.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <unordered_map>

#include "cache/key.h"
#include "support/threads/mutex.h"
#include "support/time.h"

namespace jitkeep::store {

/// Who is compiling what on this host: one holder for each entry, and a bound on all of them.
/// Thread-safe.
///
/// Nobody knows beforehand that a compile is short. So when every slot has been held for a while,
/// one more lease is granted. That while doubles with each lease beyond the slots.
class Leases {
 public:
  explicit Leases(Duration long_compile = std::chrono::milliseconds(500))
      : long_compile_(long_compile) {}

  struct Release {
    EntryId id;
    void operator()(Leases* leases) const { leases->release(id); }
  };
  /// Held until it is destroyed.
  using Lease = std::unique_ptr<Leases, Release>;

  /// Null if the entry is leased or `slots` leases are out. It then waits first, up to `timeout`,
  /// for any lease to end: the entry may be stored by then, so the caller should look again.
  /// Without `slots`, the lease neither needs a slot nor takes one.
  Lease acquire(const EntryId& id, pid_t asker, std::optional<std::size_t> slots, Duration timeout);

 private:
  struct Holder {
    pid_t pid;
    bool takes_slot;
    Stopwatch held{};
  };

  bool has_free_slot(std::size_t slots) const REQUIRES(mutex_);
  void release(const EntryId& id);

  const Duration long_compile_;
  PlainMutex mutex_;
  CondVar released_;
  std::unordered_map<EntryId, Holder> holders_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep::store
