#pragma once

#include "support/process/fork_safety.h"

namespace jitkeep {

/// For background work that may destroy the program's objects, and so must not race with its static
/// destructors. `fork` and `exit` wait while one lives.
class ExitGuard {
 public:
  /// Call it before starting a thread that makes one.
  static void install();
  static bool is_held_by_this_thread();

  ExitGuard();
  ~ExitGuard();

  /// False once the program is exiting. The work must not start then.
  explicit operator bool() const;

 private:
  NoForks no_forks_;
};

}  // namespace jitkeep
