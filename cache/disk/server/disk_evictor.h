#pragma once

#include <deque>
#include <optional>

#include "cache/disk/server/catalog.h"

namespace jitkeep::store {

/// Chooses the entries that leave the disk. Not thread-safe.
///
/// The store lives only as long as its clients, and may hold a million entries, so it cannot keep a
/// policy in memory. The catalog keeps each entry's latest uses instead. IDs are digests, so any
/// run of them is a fair sample. This replays one run's uses through the default policy, with a
/// little less room than they take, and chooses the entries that the policy would not have kept.
class DiskEvictor {
 public:
  /// Chooses some victims within the quota, unless those turn out to take no more than `target`. It
  /// also bounds the ghosts, at one to four for each entry.
  void choose(Catalog& catalog, ByteCount quota, ByteCount target);

  /// Nothing if it is time to choose again.
  std::optional<EntryId> take();

  /// For an entry that was used or has gone.
  void keep(const EntryId& id) { std::erase(victims_, id); }

 private:
  std::deque<EntryId> victims_;
  /// Anywhere at first, so that short-lived stores do not all thin out the same run.
  EntryId next_run_{.request = digest_of(encode(unix_time())), .variant = {}};
};

}  // namespace jitkeep::store
