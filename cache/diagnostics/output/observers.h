#pragma once

#include <jitkeep/events.h>

#include "cache/diagnostics/output/timeline.h"
#include "cache/faults.h"
#include "cache/memory/memory_entry.h"
#include "cache/settings/settings.h"
#include "support/process/per_process.h"
#include "support/threads/replaceable.h"

namespace jitkeep {

/// Those who hear of a runtime's events: the user's callback, the timeline and profilers.
/// Thread-safe.
class Observers {
 public:
  explicit Observers(const Settings& settings);

  void set_callback(EventCallback callback) { callback_.set(std::move(callback)); }

  bool want_traces() { return has_timeline_ || callback_.is_set(); }

  /// `object` is what came of it, if anything.
  void notify(const Event& event, const CachedObject* object = nullptr);

 private:
  const bool has_timeline_;
  const bool has_perf_map_;
  Replaceable<EventCallback> callback_;
  PerProcess<Timeline> timeline_;
  Faults perf_map_faults_;
};

}  // namespace jitkeep
