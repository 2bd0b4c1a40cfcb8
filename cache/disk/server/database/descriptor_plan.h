#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstddef>

namespace jitkeep::store {

/// How this process's `ulimit -n` is shared out, so that clients cannot starve the database.
class DescriptorPlan {
 public:
  DescriptorPlan() { getrlimit(RLIMIT_NOFILE, &limit_); }

  /// RocksDB allows no fewer than 20.
  int database_files() const {
    return static_cast<int>(std::clamp<rlim_t>(limit_.rlim_cur / 4, 20, 512));
  }

  /// Each has a socket, and may have a large entry's file.
  std::size_t connections() const {
    const rlim_t kept = database_files() + kOtherFiles;
    return std::max(limit_.rlim_cur - std::min(kept, limit_.rlim_cur), 2 * kFewestConnections) / 2;
  }

 private:
  /// The store's own, and the tables that a compaction or a scan holds beyond RocksDB's bound.
  static constexpr rlim_t kOtherFiles = 20;
  static constexpr rlim_t kFewestConnections = 4;

  rlimit limit_{};
};

}  // namespace jitkeep::store
