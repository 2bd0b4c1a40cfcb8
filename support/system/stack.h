#pragma once

#include "support/bytes.h"

namespace jitkeep {

/// Whether less than `reserve` is left of this thread's stack, or of a small one less than a
/// quarter. Never on a stack that the thread did not start with, such as a fibre's.
bool is_stack_nearly_full(ByteCount reserve);

}  // namespace jitkeep
