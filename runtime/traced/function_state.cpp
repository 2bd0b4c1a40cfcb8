#include "runtime/traced/function_state.h"

#include "runtime/engine.h"

namespace jitkeep {

void FunctionState::forget_traces() {
  if (is_in_cache()) engine_or_default(engine()).trace_history().clear(traces);
}

}  // namespace jitkeep
