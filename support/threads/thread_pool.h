#pragma once

#include <functional>
#include <memory>

#include "support/non_copyable.h"

namespace jitkeep {

/// Threads that help one caller at a time. They start when they are first wanted, and end after
/// five idle seconds. Thread-safe.
class ThreadPool : NonCopyable {
 public:
  ThreadPool();
  ~ThreadPool();

  /// Runs `task(0)` on this thread. Helpers that come meanwhile run it with other numbers below
  /// `most`, and are waited for. None may come, so the task must take its work from a shared queue.
  /// It must not throw.
  void share(std::size_t most, const std::function<void(std::size_t)>& task) noexcept;

 private:
  struct State;

  std::shared_ptr<State> state_;  ///< Shared with the threads.
};

}  // namespace jitkeep
