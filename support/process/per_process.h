#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <utility>

#include "support/process/process_id.h"

namespace jitkeep {

/// A T that is made on first use in each process. A forked child makes its own and never touches
/// or destroys its parent's, whose threads, sockets and children are not the child's to use.
template <class T>
class PerProcess {
 public:
  /// `make` may run in several threads at once; one result is kept.
  explicit PerProcess(std::function<std::unique_ptr<T>()> make) : make_(std::move(make)) {}
  PerProcess() : PerProcess([] { return std::make_unique<T>(); }) {}
  ~PerProcess() { reset(); }

  /// No other thread may be using it, but for those that its destructor waits for.
  void reset() {
    if (existing() != nullptr) delete current_.exchange(nullptr);
  }

  T& get() {
    const pid_t pid = process_id();
    Instance* seen = current_.load();
    if (seen != nullptr && seen->pid == pid) return *seen->value;
    auto fresh = std::make_unique<Instance>(Instance{pid, make_(), seen});
    return current_.compare_exchange_strong(seen, fresh.get()) ? *fresh.release()->value
                                                               : *seen->value;
  }

  T* existing() const {
    const Instance* const instance = current_.load();
    return instance != nullptr && instance->pid == process_id() ? instance->value.get() : nullptr;
  }

 private:
  struct Instance {
    pid_t pid;
    std::unique_ptr<T> value;
    const Instance* inherited;  ///< Kept reachable, so that leak checkers stay quiet.
  };

  std::function<std::unique_ptr<T>()> make_;
  std::atomic<Instance*> current_ = nullptr;
};

}  // namespace jitkeep
