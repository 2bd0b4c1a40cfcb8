#pragma once

#include "runtime/cuda/device_tiers.h"
#include "runtime/traced/run/invocation.h"

namespace jitkeep::gpu {

/// Launches a traced function's kernels on the thread's stream, and waits for them only to read a
/// condition.
void run_traced(Invocation& invocation, DeviceTiers& devices);

}  // namespace jitkeep::gpu
