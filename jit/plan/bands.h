#pragma once

#include "jit/plan/plan.h"

namespace jitkeep {

/// A band is a run of stages that work on the same rows, each row apart from the others: the steps
/// of a softmax, or a matmul and what follows it. This puts each large band under a Flow::parallel
/// whose rounds take a few rows through all of it. What passes between its stages then stays in the
/// processor's cache, and threads can share the rounds.
///
/// A round depends on the shapes alone, so results do not depend on the number of threads.
void form_bands(Plan& plan);

}  // namespace jitkeep
