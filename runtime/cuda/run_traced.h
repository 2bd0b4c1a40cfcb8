#pragma once

#include "runtime/cuda/device_tiers.h"
#include "runtime/traced/run/invocation.h"

namespace jitkeep::gpu {

/// Loads the kernels into the context that a call from this thread would use, and gives what keeps
/// them there. Null for the CPU's.
std::shared_ptr<const DeviceEntry> load_traced(const Executable& executable, DeviceTiers& devices);

/// Launches a traced function's kernels on the thread's stream, and waits for them only to read a
/// condition.
void run_traced(Invocation& invocation, DeviceTiers& devices);

}  // namespace jitkeep::gpu
