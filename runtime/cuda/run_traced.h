#pragma once

#include "runtime/cuda/device_tiers.h"
#include "runtime/signature.h"

namespace jitkeep::gpu {

/// Launches a traced function's kernels on the thread's stream, and does not wait for them.
void run_traced(const Signature& signature, const detail::Call& call, DeviceTiers& devices);

}  // namespace jitkeep::gpu
