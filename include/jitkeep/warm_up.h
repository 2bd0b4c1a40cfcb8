#pragma once

#include <algorithm>
#include <chrono>
#include <future>
#include <utility>
#include <vector>

namespace jitkeep {

/// Compiles in the background; see `Jitted::warm_up`. Dropping it neither waits nor cancels.
class WarmUp {
 public:
  WarmUp() = default;
  explicit WarmUp(std::shared_future<void> compile) : compiles_{std::move(compile)} {}

  /// Whether all have finished or failed.
  bool done() const {
    return std::ranges::all_of(compiles_, [](const std::shared_future<void>& compile) {
      return compile.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
  }

  /// Waits for all, then throws the Error of the first that failed.
  void wait() const {
    for (const std::shared_future<void>& compile : compiles_) compile.wait();
    for (const std::shared_future<void>& compile : compiles_) compile.get();
  }

  /// Follows the other's compiles too.
  WarmUp& operator+=(WarmUp other) {
    for (auto& compile : other.compiles_) compiles_.push_back(std::move(compile));
    return *this;
  }

 private:
  std::vector<std::shared_future<void>> compiles_;
};

}  // namespace jitkeep
