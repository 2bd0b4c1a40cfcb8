#pragma once

#include <jitkeep/stats.h>

#include "cache/store/protocol.h"

namespace jitkeep {

/// The statistics by name, as a live process reports them, with its resident memory. Names that
/// end in `_bytes` or `_limit` are sizes, and those in `_ns` are times.
store::Counters to_counters(const Stats& stats);

}  // namespace jitkeep
