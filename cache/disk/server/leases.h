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

  /// Held until it is destroyed.
  class Lease {
   public:
    Lease(Leases& leases, const EntryId& id) : leases_(leases), id_(id) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { leases_.release(id_); }

   private:
    Leases& leases_;
    EntryId id_;
  };

  /// Null if the entry is leased or `slots` leases are out. It then waits first, up to `timeout`,
  /// for any lease to end: the entry may be stored by then, so the caller should look again.
  /// Without `slots`, the lease neither needs a slot nor takes one.
  std::unique_ptr<Lease> acquire(const EntryId& id, pid_t asker, std::optional<std::size_t> slots,
                                 Duration timeout);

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
