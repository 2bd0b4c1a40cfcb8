// The last steps of planning.
#pragma once

#include "jit/plan/plan.h"

namespace jitkeep {

/// Drops loops that run once, puts parallel loops first, and joins neighbours that every operand
/// walks as one.
void simplify_loops(Nest& nest);

/// Places the scratch buffers, so that those never live at once share memory.
void lay_out_scratch(Plan& plan);

}  // namespace jitkeep
