#pragma once

#include <memory>

#include "runtime/capture_keeper.h"
#include "runtime/shortcut_owner.h"

namespace jitkeep {

/// What the runtime keeps for one jitted function.
class FunctionState : public ShortcutOwner, public std::enable_shared_from_this<FunctionState> {
 public:
  using ShortcutOwner::ShortcutOwner;

  CaptureKeeper captures;
};

}  // namespace jitkeep
