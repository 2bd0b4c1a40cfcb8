// What jitkeep-nvrtc does. For one thread only.
#pragma once

#include "jit/worker/protocol.h"

namespace jitkeep::nvrtc {

/// Its own cache would load the driver into this process, and store everything a second time.
inline constexpr int kFirstWithOwnCache = 12090;
inline constexpr std::size_t kLongestStoredLog = 8192;

worker::Compiled compile(const worker::CompileCuda& request);
worker::Compiled compile(const worker::LinkCuda& request);
worker::Compiled compile(const worker::CompileGraphForGpu& request);

}  // namespace jitkeep::nvrtc
