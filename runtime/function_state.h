#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "cache/shortcut.h"
#include "runtime/capture_keeper.h"

namespace jitkeep {

class Engine;

/// What the runtime keeps for one jitted function.
class FunctionState {
 public:
  std::uint64_t id = 0;  ///< Never reused, so a new function cannot hit a dead one's signatures.
  std::shared_ptr<Engine> engine;  ///< Null for the default runtime's.
  std::string name;
  std::atomic<bool> traced = false;
  OwnedShortcuts signatures;
  CaptureKeeper captures;
};

}  // namespace jitkeep
