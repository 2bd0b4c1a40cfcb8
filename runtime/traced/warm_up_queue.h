#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <vector>

namespace jitkeep {

/// Runs warm-ups in the order of their coming, on threads that last only while there is work. A job
/// may hold the last handle to the queue's owner, so the queue never waits for its threads.
/// Thread-safe.
class WarmUpQueue {
 public:
  using Words = std::vector<std::uint64_t>;
  using Outcome = std::shared_future<void>;

  explicit WarmUpQueue(unsigned most_threads);

  /// If there is a job for the signature already, it gives that one's outcome instead.
  Outcome add(Words signature, std::function<void()> job);

  std::optional<Outcome> unfinished(const Words& signature) const;
  std::size_t unfinished_count() const;

  /// Throws what the signature's last job did, once. Only the latest failures are remembered.
  void throw_failure(const Words& signature);

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace jitkeep
