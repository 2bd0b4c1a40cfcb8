#include "support/threads/thread_pool.h"

#include <atomic>

#include "support/system/cpu.h"
#include "support/threads/mutex.h"
#include "support/threads/thread.h"

namespace jitkeep {
namespace {

/// Waking a thread takes about as long, so the stages of one kernel find their helpers awake.
constexpr Duration kSpinTime = std::chrono::microseconds(100);
constexpr Duration kIdleTime = std::chrono::seconds(5);

bool spin_until(const auto& condition) {
  for (const Stopwatch spinning; !condition(); relax_processor()) {
    if (spinning.elapsed() > kSpinTime) return false;
  }
  return true;
}

}  // namespace

struct ThreadPool::State {
  bool has_vacancy() const { return vacancies > 0; }

  void help() {
    while (spin_until([this] { return has_vacancy(); }) || sleep()) {
      std::size_t number = vacancies;
      if (number == 0 || !vacancies.compare_exchange_strong(number, number - 1)) continue;
      (*task)(number);
      ++finished;
    }
    --threads;
  }

  /// Says whether the thread is still wanted.
  bool sleep() {
    const MutexLock lock(mutex);
    ++sleepers;
    const bool is_woken = has_vacancy() || closed || wake.wait(mutex, Clock::now() + kIdleTime);
    --sleepers;
    return is_woken && !closed;
  }

  void wake_all() {
    const MutexLock lock(mutex);
    wake.notify_all();
  }

  std::atomic<bool> in_use = false;
  const std::function<void(std::size_t)>* task = nullptr;  ///< Published by `vacancies`.
  std::atomic<std::size_t> vacancies = 0;
  std::atomic<std::size_t> finished = 0;

  std::atomic<std::size_t> threads = 0;
  std::atomic<std::size_t> sleepers = 0;
  std::atomic<bool> closed = false;
  PlainMutex mutex;
  CondVar wake;
};

ThreadPool::ThreadPool() : state_(std::make_shared<State>()) {}

ThreadPool::~ThreadPool() {
  state_->closed = true;
  state_->wake_all();
}

void ThreadPool::share(std::size_t most, const std::function<void(std::size_t)>& task) noexcept {
  State& state = *state_;
  if (state.in_use.exchange(true)) {
    task(0);
    return;
  }
  const std::size_t vacancies = most - 1;
  state.task = &task;
  state.finished = 0;
  state.vacancies = vacancies;
  if (state.sleepers > 0) state.wake_all();
  try {
    for (; state.threads < vacancies; ++state.threads)
      start_background_thread("jitkeep-kernel", [kept = state_] { kept->help(); }).detach();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
  }

  task(0);
  const std::size_t taken = vacancies - state.vacancies.exchange(0);
  const auto all_finished = [&] { return state.finished == taken; };
  if (!spin_until(all_finished)) {
    while (!all_finished()) std::this_thread::yield();
  }
  state.in_use = false;
}

}  // namespace jitkeep
