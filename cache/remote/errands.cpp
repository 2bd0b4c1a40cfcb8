#include "cache/remote/errands.h"

#include <atomic>
#include <cstdlib>
#include <exception>
#include <utility>

#include <jitkeep/error.h>

#include "support/fork_safety.h"
#include "support/per_process.h"
#include "support/thread.h"

namespace jitkeep::remote {
namespace {

/// Of the whole process. The default runtime is never destroyed, and a short program would
/// otherwise end before it had shared what it compiled.
std::atomic<int>& unfinished_errands() {
  static constinit Lasting<PerProcess<std::atomic<int>>> counts;
  const auto make = [] {
    std::atexit(
        [] { wait_until([] { return unfinished_errands() == 0; }, std::chrono::seconds(5)); });
    return new PerProcess<std::atomic<int>>;
  };
  return counts.get(make).get();
}

void run_errand(const std::function<void()>& errand) {
  try {
    errand();
  } catch (const std::exception&) {
    return;  // At worst, another host compiles too.
  }
}

}  // namespace

Errands::Errands(Duration period, std::function<void()> routine)
    : period_(period), routine_(std::move(routine)) {}

Errands::~Errands() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  lock.unlock();
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

bool Errands::add(std::function<void()> errand, ByteCount size) {
  if (!start()) return false;
  const std::scoped_lock lock(mutex_);
  if (waiting_bytes_ + size > kMostWaiting) return false;
  waiting_.emplace_back(std::move(errand), size);
  waiting_bytes_ += size;
  ++unfinished_errands();
  changed_.notify_one();
  return true;
}

bool Errands::start() {
  const std::scoped_lock lock(mutex_);
  try {
    if (!thread_.joinable())
      thread_ = start_background_thread("jitkeep-remote", [this] { serve(); });
    return true;
  } catch (const Error&) {
    return false;
  }
}

void Errands::serve() {
  for (Clock::time_point due = Clock::now() + period_;;) {
    if (Clock::now() >= due) {
      run_errand(routine_);
      due = Clock::now() + period_;
    }
    std::unique_lock lock(mutex_);
    if (!changed_.wait_until(lock, due, [this] { return closing_ || !waiting_.empty(); })) continue;
    if (waiting_.empty()) return;
    const auto [errand, size] = std::move(waiting_.front());
    waiting_.pop_front();
    waiting_bytes_ -= size;
    lock.unlock();
    run_errand(errand);
    --unfinished_errands();
  }
}

}  // namespace jitkeep::remote
