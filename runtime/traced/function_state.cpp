#include "runtime/traced/function_state.h"

#include "runtime/engine.h"

namespace jitkeep {

void FunctionState::forget_traces() {
  if (is_in_cache()) engine_or_default(engine()).dispatcher.history().clear(traces);
}

}  // namespace jitkeep
