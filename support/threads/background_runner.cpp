#include "support/threads/background_runner.h"

#include <deque>
#include <utility>

#include "support/threads/mutex.h"
#include "support/threads/thread.h"

namespace jitkeep {

struct BackgroundRunner::State {
  State(const char* name, unsigned threads) : thread_name(name), spare_threads(threads) {}

  void work() {
    MutexLock lock(mutex);
    --starting_threads;
    changed.notify_all();
    while (!tasks.empty()) {
      std::function<void()> task = std::move(tasks.front());
      tasks.pop_front();
      lock.unlock();
      std::exchange(task, nullptr)();
      lock.lock();
    }
    ++spare_threads;
  }

  /// False if it is time to stop.
  bool sleep_for(Duration time) {
    const MutexLock lock(mutex);
    for (const auto deadline = Clock::now() + time; !stopping && changed.wait(mutex, deadline);) {
    }
    return !stopping;
  }

  const char* const thread_name;
  PlainMutex mutex;
  CondVar changed;
  std::deque<std::function<void()>> tasks GUARDED_BY(mutex);
  unsigned spare_threads GUARDED_BY(mutex);
  unsigned starting_threads GUARDED_BY(mutex) = 0;
  unsigned periodic_tasks GUARDED_BY(mutex) = 0;  ///< That have begun.
  bool stopping GUARDED_BY(mutex) = false;
};

BackgroundRunner::BackgroundRunner(const char* thread_name, unsigned most_threads)
    : state_(std::make_shared<State>(thread_name, most_threads)) {}

BackgroundRunner::~BackgroundRunner() {
  State& state = *state_;
  const MutexLock lock(state.mutex);
  state.stopping = true;
  state.changed.notify_all();
  while (state.periodic_tasks > 0) state.changed.wait(state.mutex);
}

void BackgroundRunner::post(std::function<void()> task) {
  State& state = *state_;
  const MutexLock lock(state.mutex);
  if (state.spare_threads > 0) {
    start_background_thread(state.thread_name, [kept = state_] { kept->work(); }).detach();
    --state.spare_threads;
    ++state.starting_threads;
  }
  state.tasks.push_back(std::move(task));
  // A starting thread may hold an allocator's lock, and not every allocator survives a fork then.
  while (state.starting_threads > 0) state.changed.wait(state.mutex);
}

void BackgroundRunner::repeat(Duration delay, Periodic task) {
  post([&state = *state_, delay, task = std::move(task)] {
    MutexLock lock(state.mutex);
    ++state.periodic_tasks;
    lock.unlock();
    for (std::optional next = delay; next && state.sleep_for(*next);) {
      try {
        next = task();
      } catch (const std::exception&) {
        next = delay;
      }
    }
    lock.lock();
    --state.periodic_tasks;
    state.changed.notify_all();
  });
}

}  // namespace jitkeep
