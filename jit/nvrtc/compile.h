// What jitkeep-nvrtc does. For one thread only.
#pragma once

#include "jit/worker/protocol.h"

namespace jitkeep::nvrtc {

worker::Compiled compile(const worker::CompileCuda& request);
worker::Compiled compile(const worker::CompileGraphForGpu& request);

}  // namespace jitkeep::nvrtc
