// How the growth of each known framework looks from outside.
#pragma once

#include "analysis/diagnosis.h"
#include "analysis/trend.h"

namespace jitkeep::cachectl {

/// Rewrites the diagnosis if a framework accounts for the growth. A framework that is merely loaded
/// is no evidence.
void blame_framework(Diagnosis& diagnosis, std::span<const Reading> readings,
                     const Frameworks& frameworks, const Trend& growth);

}  // namespace jitkeep::cachectl
