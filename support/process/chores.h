// Work on background threads that may destroy the program's objects, and so must not race with its
// static destructors.
#pragma once

#include <functional>

namespace jitkeep {

/// Call it before starting a thread that does chores.
void stop_chores_at_exit();

/// `fork` and `exit` wait for a chore that is under way, and none starts once the program is
/// exiting. What it throws is dropped.
void attempt_chore(const std::function<void()>& chore);

bool is_doing_chore();

}  // namespace jitkeep
