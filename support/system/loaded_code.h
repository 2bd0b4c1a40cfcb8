#pragma once

#include <optional>

#include "support/encoding/digest.h"

namespace jitkeep {

/// Names a place in this process's code, the same in every run: the build of the program or library
/// that it is in, its offset there, and the builds of all that is linked to that but for jitkeep.
/// Nothing for memory that no file was loaded into.
std::optional<Digest> identify_loaded_code(const void* address);

}  // namespace jitkeep
