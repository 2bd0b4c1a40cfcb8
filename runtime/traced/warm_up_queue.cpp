#include "runtime/traced/warm_up_queue.h"

#include <algorithm>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <utility>

#include "support/threads/thread.h"

namespace jitkeep {

struct WarmUpQueue::State {
  static constexpr std::size_t kMostFailures = 64;

  struct Job {
    Words signature;
    std::function<void()> work;
    std::promise<void> outcome;
  };

  void serve() {
    while (std::optional<Job> job = next()) {
      std::exception_ptr failure;
      try {
        // Destroyed before anyone hears, so that who waited can take the runtime down.
        std::exchange(job->work, nullptr)();
      } catch (...) {
        failure = std::current_exception();
      }
      finish(*job, std::move(failure));
    }
  }

  std::optional<Job> next() {
    const std::scoped_lock lock(mutex);
    if (waiting.empty()) {
      ++spare_threads;
      return std::nullopt;
    }
    Job job = std::move(waiting.front());
    waiting.pop_front();
    return job;
  }

  void finish(Job& job, std::exception_ptr failure) {
    const std::scoped_lock lock(mutex);
    Outcome outcome = std::move(unfinished.extract(job.signature).mapped());
    if (!failure) {
      job.outcome.set_value();
      return;
    }
    // This thread lets go of the exception under the lock, as TSan cannot see its reference count.
    std::promise<void>(std::move(job.outcome)).set_exception(std::move(failure));
    failures.emplace_back(std::move(job.signature), std::move(outcome));
    if (failures.size() > kMostFailures) failures.pop_front();
  }

  /// Needs the lock.
  std::optional<Outcome> take_failure(const Words& signature) {
    const auto found = std::ranges::find(failures, signature, &Failure::first);
    if (found == failures.end()) return std::nullopt;
    Outcome outcome = std::move(found->second);
    failures.erase(found);
    return outcome;
  }

  using Failure = std::pair<Words, Outcome>;

  std::mutex mutex;
  unsigned spare_threads = 0;
  std::deque<Job> waiting;
  std::map<Words, Outcome> unfinished;
  std::deque<Failure> failures;
};

WarmUpQueue::WarmUpQueue(unsigned most_threads) : state_(std::make_shared<State>()) {
  state_->spare_threads = most_threads;
}

WarmUpQueue::Outcome WarmUpQueue::add(Words signature, std::function<void()> job) {
  const std::scoped_lock lock(state_->mutex);
  if (state_->unfinished.contains(signature)) return state_->unfinished.at(signature);
  state_->take_failure(signature);
  if (state_->spare_threads > 0) {
    start_background_thread("jitkeep-warm-up", [state = state_] { state->serve(); }).detach();
    --state_->spare_threads;
  }
  state_->waiting.push_back({.signature = signature, .work = std::move(job), .outcome = {}});
  return state_->unfinished[std::move(signature)] = state_->waiting.back().outcome.get_future();
}

std::optional<WarmUpQueue::Outcome> WarmUpQueue::unfinished(const Words& signature) const {
  const std::scoped_lock lock(state_->mutex);
  const auto found = state_->unfinished.find(signature);
  return found != state_->unfinished.end() ? std::optional(found->second) : std::nullopt;
}

std::size_t WarmUpQueue::unfinished_count() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->unfinished.size();
}

void WarmUpQueue::throw_failure(const Words& signature) {
  std::unique_lock lock(state_->mutex);
  const std::optional<Outcome> failure = state_->take_failure(signature);
  lock.unlock();
  if (failure) failure->get();
}

}  // namespace jitkeep
