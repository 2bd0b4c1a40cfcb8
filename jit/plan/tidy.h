// The last steps of planning.
#pragma once

#include "jit/plan/plan.h"

namespace jitkeep {

/// Drops loops that run once, puts parallel loops first, and joins neighbours that every operand
/// walks as one.
void simplify_loops(Nest& nest);

/// Places the scratch buffers, so that those never live at once share memory. Those of a dynamic
/// size become parameters, after the `parameter_count` that it has.
void lay_out_scratch(Plan& plan, std::size_t parameter_count);

}  // namespace jitkeep
