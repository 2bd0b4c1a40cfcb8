#include "cache/remote/heartbeat.h"

#include <exception>
#include <utility>

#include <jitkeep/error.h>

#include "support/threads/thread.h"

namespace jitkeep::remote {

Heartbeat::Heartbeat(Duration period, std::function<void()> beat)
    : period_(period), beat_(std::move(beat)) {}

Heartbeat::~Heartbeat() {
  stop_.set_value();
  if (thread_.joinable()) thread_.join();
}

bool Heartbeat::start() {
  const std::scoped_lock lock(mutex_);
  try {
    if (!thread_.joinable()) thread_ = start_background_thread("jitkeep-remote", [this] { run(); });
    return true;
  } catch (const Error&) {
    return false;
  }
}

void Heartbeat::run() const {
  while (stopped_.wait_for(period_) == std::future_status::timeout) {
    try {
      beat_();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next beat tries again.
    }
  }
}

}  // namespace jitkeep::remote
