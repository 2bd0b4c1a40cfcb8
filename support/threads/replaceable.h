#pragma once

#include <memory>
#include <utility>

#include "support/process/fork_safety.h"

namespace jitkeep {

/// A user's callback, which one thread may replace while others call it. Thread-safe.
template <class Function>
class Replaceable {
 public:
  void set(Function function) {
    auto other = function ? std::make_shared<const Function>(std::move(function)) : nullptr;
    const MutexLock lock(mutex_);
    current_.swap(other);
  }

  bool is_set() { return current() != nullptr; }

  /// Says whether there was one to call.
  bool call(const auto&... arguments) {
    const std::shared_ptr<const Function> function = current();
    try {
      if (function) (*function)(arguments...);
    } catch (...) {  // NOLINT(bugprone-empty-catch): an observer must not fail what it observes.
    }
    return function != nullptr;
  }

 private:
  std::shared_ptr<const Function> current() {
    const MutexLock lock(mutex_);
    return current_;
  }

  Mutex mutex_;
  std::shared_ptr<const Function> current_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep
