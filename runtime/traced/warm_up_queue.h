#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "support/threads/background_runner.h"

namespace jitkeep {

/// The warm-ups that are under way, one for each signature. A job may hold the last handle to the
/// queue's owner. Thread-safe.
class WarmUpQueue {
 public:
  using Words = std::vector<std::uint64_t>;
  using Outcome = std::shared_future<void>;

  explicit WarmUpQueue(unsigned most_threads);

  /// If there is a job for the signature already, it gives that one's outcome instead.
  Outcome add(const Words& signature, std::function<void()> work);

  std::optional<Outcome> unfinished(const Words& signature) const;
  std::size_t unfinished_count() const;

  /// Throws what the signature's last job did, once. Only the latest failures are remembered.
  void throw_failure(const Words& signature);

 private:
  struct State;

  std::shared_ptr<State> state_;  ///< Shared with the jobs.
  BackgroundRunner runner_;
};

}  // namespace jitkeep
