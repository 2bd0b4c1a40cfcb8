#include "runtime/cuda/driver/pending_work.h"

#include <algorithm>
#include <utility>

namespace jitkeep::gpu {
namespace {

constexpr std::size_t kLeastBatch = 8;
constexpr ByteCount kLongestRunAhead = 256_MiB;

}  // namespace

void PendingWork::add(Stream stream, Holds&& holds, ByteCount fresh) {
  Event done = take_event();
  const Status status = driver().record_event.attempt(done, stream);
  MutexLock lock(mutex_);
  if (status != Status::success) {
    spare_events_.push_back(done);
    fail_in_driver("cuEventRecord", status);
  }
  oldest_first_.push_back(
      {.stream = stream, .done = done, .holds = std::move(holds), .fresh = fresh});
  fresh_ += fresh;
  // Only when the list has doubled, so that a launch costs about one query.
  if (oldest_first_.size() < 2 * size_after_collection_ + kLeastBatch) return;
  lock.unlock();
  collect();
}

void PendingWork::collect() {
  std::vector<Holds> released;
  const MutexLock lock(mutex_);
  std::vector<Stream> busy;  // A stream finishes its work in order.
  std::erase_if(oldest_first_, [&](Work& work) {
    mutex_.assume_held();
    if (std::ranges::count(busy, work.stream) > 0) return false;
    // Any other error means that the context is broken, and then nothing runs in it any more.
    const Status status = driver().query_event.attempt(work.done);
    if (status == Status::not_ready || is_about_capture(status)) {
      busy.push_back(work.stream);
      return false;
    }
    spare_events_.push_back(work.done);
    fresh_ -= work.fresh;
    released.push_back(std::move(work.holds));
    return true;
  });
  size_after_collection_ = oldest_first_.size();
}

void PendingWork::limit_run_ahead(Stream stream) {
  Event enough = nullptr;
  if (const MutexLock lock(mutex_); fresh_ > kLongestRunAhead) {
    // The newest work may go on running, whatever its size.
    ByteCount newer;
    for (auto work = oldest_first_.rbegin(); work != oldest_first_.rend() && enough == nullptr;
         ++work) {
      if (work->stream != stream) continue;
      if (newer > ByteCount{} && newer + work->fresh > kLongestRunAhead) enough = work->done;
      newer += work->fresh;
    }
  }
  if (enough == nullptr) return;
  driver().synchronize_event(enough);
  collect();
}

void PendingWork::forget_all() {
  std::vector<Work> released;
  const MutexLock lock(mutex_);
  released.swap(oldest_first_);
}

Event PendingWork::take_event() {
  Event event = nullptr;
  if (const MutexLock lock(mutex_); !spare_events_.empty()) {
    event = spare_events_.back();
    spare_events_.pop_back();
    return event;
  }
  driver().create_event(&event, kEventWithoutTiming);
  return event;
}

// Another thread may reuse one of the events meanwhile. That can only make the wait longer.
void PendingWork::wait(const void* held) {
  std::vector<Event> events;
  {
    const MutexLock lock(mutex_);
    for (const Work& work : oldest_first_) {
      if (held == nullptr || std::ranges::count(work.holds, held, &Holds::value_type::get) > 0)
        events.push_back(work.done);
    }
  }
  for (Event event : events) driver().synchronize_event(event);
  collect();
}

}  // namespace jitkeep::gpu
