#pragma once

#include <string>

#include <jitkeep/explain.h>

#include "cache/diagnostics/journal.h"

namespace jitkeep {

// The subjects of evictions.
inline constexpr const char* kByteLimit = "JITKEEP_MEMORY_LIMIT";
inline constexpr const char* kCountLimit = "JITKEEP_MAX_ENTRIES";

/// What would spare these misses. Empty if nothing would.
std::string advice_for(const Journal::Tally& tally, FrontEnd front_end, const Journal& journal);

Explanation explain(const Journal& journal);

}  // namespace jitkeep
