#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <future>
#include <utility>
#include <vector>

namespace jitkeep {

/// Compiles in the background; see `Jitted::warm_up`. Dropping it neither waits nor cancels. To a
/// forked child, its parent's compiles count as done.
class WarmUp {
 public:
  WarmUp() = default;
  explicit WarmUp(std::shared_future<void> compile) : compiles_{{std::move(compile), getpid()}} {}

  /// Whether all have finished or failed.
  bool done() const {
    return std::ranges::all_of(compiles_, [](const Compile& compile) {
      return !compile.is_ours() ||
             compile.outcome.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
  }

  /// Waits for all, then throws the Error of the first that failed. It also loads GPU code, which
  /// no thread of jitkeep's may do.
  void wait() const {
    for (const Compile& compile : compiles_) {
      if (compile.is_ours()) compile.outcome.wait();
    }
    for (const Compile& compile : compiles_) {
      if (compile.is_ours()) compile.outcome.get();
    }
    for (const auto& [load, process] : loads_) {
      if (process == getpid()) load();
    }
  }

  /// Has `wait` call it. Not for direct use.
  void finish_with(std::function<void()> load) { loads_.emplace_back(std::move(load), getpid()); }

  /// Follows the other's compiles too.
  WarmUp& operator+=(WarmUp other) {
    for (auto& compile : other.compiles_) compiles_.push_back(std::move(compile));
    for (auto& load : other.loads_) loads_.push_back(std::move(load));
    return *this;
  }

 private:
  struct Compile {
    std::shared_future<void> outcome;
    pid_t process;

    bool is_ours() const { return process == getpid(); }
  };

  std::vector<Compile> compiles_;
  std::vector<std::pair<std::function<void()>, pid_t>> loads_;
};

}  // namespace jitkeep
