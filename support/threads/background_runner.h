#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "support/non_copyable.h"
#include "support/time.h"

namespace jitkeep {

/// Runs tasks in order, on threads that last only while there is work. Adding
/// one throws if it needs a thread and can have none. Thread-safe.
class BackgroundRunner : NonCopyable {
 public:
  /// Gives the time until its next round, or nothing after its last.
  using Periodic = std::function<std::optional<Duration>()>;

  explicit BackgroundRunner(const char* thread_name, unsigned most_threads = 1);
  /// Ends the periodic tasks, and waits for a round that is under way.
  ~BackgroundRunner();

  /// The task must not throw. It may outlive the runner, and even destroy it.
  void post(std::function<void()> task);
  /// The task takes a thread for all its rounds. One that throws is tried again after `delay`.
  void repeat(Duration delay, Periodic task);

 private:
  struct State;
  std::shared_ptr<State> state_;  ///< Shared with the threads.
};

}  // namespace jitkeep
