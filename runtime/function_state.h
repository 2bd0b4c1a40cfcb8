#pragma once

#include "runtime/capture_keeper.h"
#include "runtime/shortcut_owner.h"

namespace jitkeep {

/// What the runtime keeps for one jitted function.
class FunctionState : public ShortcutOwner {
 public:
  using ShortcutOwner::ShortcutOwner;

  CaptureKeeper captures;
};

}  // namespace jitkeep
