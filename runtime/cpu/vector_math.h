#pragma once

#include <string_view>

namespace jitkeep {

/// Stands in for a vector function that glibc has only from 2.35 on, by calling the scalar one for
/// each lane. Null for any other symbol.
void* lane_by_lane(std::string_view symbol);

}  // namespace jitkeep
