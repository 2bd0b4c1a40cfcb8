#include "runtime/traced/warm_up_queue.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "support/threads/mutex.h"

namespace jitkeep {

struct WarmUpQueue::State {
  static constexpr std::size_t kMostFailures = 64;

  struct Job {
    std::function<void()> work;
    std::promise<void> outcome{};
  };
  using Failure = std::pair<Words, Outcome>;

  void run(const Words& signature, Job& job) {
    std::exception_ptr failure;
    try {
      // Destroyed before anyone hears, so that who waited can take the runtime down.
      std::exchange(job.work, nullptr)();
    } catch (...) {
      failure = std::current_exception();
    }
    const MutexLock lock(mutex);
    Outcome outcome = std::move(unfinished.extract(signature).mapped());
    if (!failure) {
      job.outcome.set_value();
      return;
    }
    // This thread lets go of the exception under the lock, as TSan cannot see its reference count.
    std::promise<void>(std::move(job.outcome)).set_exception(std::move(failure));
    failures.emplace_back(signature, std::move(outcome));
    if (failures.size() > kMostFailures) failures.pop_front();
  }

  std::optional<Outcome> take_failure(const Words& signature) REQUIRES(mutex) {
    const auto found = std::ranges::find(failures, signature, &Failure::first);
    if (found == failures.end()) return std::nullopt;
    Outcome outcome = std::move(found->second);
    failures.erase(found);
    return outcome;
  }

  PlainMutex mutex;
  std::map<Words, Outcome> unfinished GUARDED_BY(mutex);
  std::deque<Failure> failures GUARDED_BY(mutex);
};

WarmUpQueue::WarmUpQueue(unsigned most_threads)
    : state_(std::make_shared<State>()), runner_("jitkeep-warm-up", most_threads) {}

WarmUpQueue::Outcome WarmUpQueue::add(const Words& signature, std::function<void()> work) {
  const auto job = std::make_shared<State::Job>(State::Job{std::move(work)});
  const Outcome outcome = job->outcome.get_future();
  const MutexLock lock(state_->mutex);
  if (state_->unfinished.contains(signature)) return state_->unfinished.at(signature);
  state_->take_failure(signature);
  runner_.post([state = state_, signature, job] { state->run(signature, *job); });
  return state_->unfinished[signature] = outcome;
}

std::optional<WarmUpQueue::Outcome> WarmUpQueue::unfinished(const Words& signature) const {
  const MutexLock lock(state_->mutex);
  const auto found = state_->unfinished.find(signature);
  return found != state_->unfinished.end() ? std::optional(found->second) : std::nullopt;
}

std::size_t WarmUpQueue::unfinished_count() const {
  const MutexLock lock(state_->mutex);
  return state_->unfinished.size();
}

void WarmUpQueue::throw_failure(const Words& signature) {
  MutexLock lock(state_->mutex);
  const std::optional<Outcome> failure = state_->take_failure(signature);
  lock.unlock();
  if (failure) failure->get();
}

}  // namespace jitkeep
