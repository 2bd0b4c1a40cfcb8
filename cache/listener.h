#pragma once

#include <jitkeep/config.h>
#include <jitkeep/stats.h>

#include "support/bytes.h"

namespace jitkeep {

/// What keeps memory or counters beside a cache's entries, and must follow the cache. Any thread
/// may call it.
class CacheListener {
 public:
  virtual ~CacheListener() = default;

  /// Before the memory tier takes this limit, which may be the one that it has.
  virtual void follow_limit(ByteCount /*limit*/) {}
  /// When evicting idle entries has not reached the soft limit.
  virtual void release_idle() {}
  // These come after the cache's own part.
  virtual void configure(const Config& /*changes*/) {}
  virtual void trim() {}
  virtual void add_totals(Stats& /*stats*/) {}
};

}  // namespace jitkeep
