#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <unordered_set>
#include <utility>
#include <vector>

#include "jit/worker/protocol.h"
#include "support/encoding/codec.h"
#include "support/fail.h"
#include "support/text/text.h"
#include "support/threads/background_runner.h"
#include "support/threads/semaphore.h"
#include "support/time.h"

namespace jitkeep::worker {

/// Child processes that run a compiler, so that its memory, crashes and hangs stay out of ours.
/// They start on demand, and are replaced before they can leak much. Thread-safe.
class Pool {
 public:
  struct Options {
    std::filesystem::path program;
    unsigned size = 1;
    Duration timeout = kForever;  ///< For one request, not counting its wait for a free worker.
    unsigned requests_per_worker = 500;
    ByteCount memory_per_worker = 512_MiB;
    Duration idle_exit = std::chrono::seconds(5);
  };

  struct Totals {
    std::uint64_t started = 0;
    std::size_t alive = 0;
    ByteCount resident;
  };

  template <class Reply>
  struct Timed {
    Reply reply;
    Duration time;  ///< From when a worker was free.
  };

  explicit Pool(Options options);
  ~Pool();

  /// Throws ErrorCode::timeout, or ErrorCode::compile_failed with the worker's diagnostics.
  template <class Message>
  Timed<typename Message::Reply> ask(Message message) {
    const auto [bytes, time] = exchange(encode(Request(std::move(message))));
    auto answer = decode<Answer<Message>>(bytes);
    if (const auto* failure = std::get_if<Failure>(&answer)) {
      fail(ErrorCode::compile_failed, "{}", printable_lines(failure->diagnostics));
    }
    return {std::get<0>(std::move(answer)), time};
  }

  Totals totals();

 private:
  class Worker;
  class Slot;

  Timed<Bytes> exchange(ByteView request);
  std::unique_ptr<Worker> start_worker();
  /// Gives the time until the next is due, or nothing once there is no worker.
  std::optional<Duration> end_idle_workers();

  const Options options_;
  Semaphore slots_;
  PlainMutex mutex_;
  std::uint64_t started_ GUARDED_BY(mutex_) = 0;
  std::unordered_set<pid_t> alive_ GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Worker>> idle_ GUARDED_BY(mutex_);  ///< The longest idle first.
  bool reaping_ GUARDED_BY(mutex_) = false;
  BackgroundRunner reaper_{"jitkeep-reaper"};  ///< Last: its thread uses the rest.
};

}  // namespace jitkeep::worker
