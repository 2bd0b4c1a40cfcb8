#pragma once

#include <chrono>
#include <thread>

#include "support/time.h"

namespace jitkeep::test {

/// Waits for a state that announces itself by no event. False only if it never comes.
[[nodiscard]] bool eventually(auto&& condition) {
  const Stopwatch waited;
  while (!condition()) {
    if (waited.elapsed() > std::chrono::minutes(1)) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace jitkeep::test
