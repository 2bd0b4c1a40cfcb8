#pragma once

#include <deque>
#include <list>
#include <memory>
#include <vector>

#include "cache/disk/protocol.h"
#include "cache/disk/server/run_log.h"
#include "support/process/channel.h"

namespace jitkeep::store {

/// The live processes that use this store. All that they say goes into the log. Thread-safe.
class ProcessRegistry {
 public:
  explicit ProcessRegistry(RunLog& log) : log_(log) {}

  /// Confirms the registration and lists the process. Returns when its connection ends.
  void serve(const RunId& identity, Channel& channel);

  /// Gives the command to those that it is for, and waits up to `timeout` for their answers.
  std::vector<LiveProcess> send_command(const SendCommand& request, Duration timeout);

  /// For a timer. Asks for reports, more often of new processes, and does not wait for them.
  void ask_for_reports();

 private:
  /// Shared with whoever waits for the answer. Once only they hold it, none will come.
  using Slot = std::shared_ptr<LiveProcess>;

  struct Member {
    RunId identity;
    const Channel* channel = nullptr;
    std::deque<Slot> unanswered{};
    Stopwatch since_asked{};
  };

  static Slot send(Member& member, const Command& command);

  RunLog& log_;
  PlainMutex mutex_;
  CondVar changed_;
  std::list<Member> members_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep::store
