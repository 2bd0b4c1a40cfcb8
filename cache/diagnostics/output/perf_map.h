#pragma once

#include <string_view>

#include "support/bytes.h"

namespace jitkeep {

/// Adds a line to /tmp/perf-PID.map, where profilers look for the names of generated code. Throws
/// if it cannot, or if the file is another user's.
void add_to_perf_map(ByteView code, std::string_view name);

}  // namespace jitkeep
