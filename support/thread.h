#pragma once

#include <functional>
#include <thread>

namespace jitkeep {

/// Starts a thread that receives none of the host's signals. `name` has at most 15 characters.
std::thread start_background_thread(const char* name, std::function<void()> body);

}  // namespace jitkeep
