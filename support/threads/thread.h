#pragma once

#include <functional>
#include <thread>

#include "support/time.h"

namespace jitkeep {

/// Starts a thread that receives none of the host's signals. `name` has at most 15 characters.
std::thread start_background_thread(const char* name, std::function<void()> body);

/// Makes it count as one that `start_background_thread` started.
void mark_as_background_thread(const char* name);
bool is_background_thread();

/// For a state that no event announces. Says whether it came in time.
bool wait_until(const std::function<bool()>& condition, Duration timeout);

}  // namespace jitkeep
