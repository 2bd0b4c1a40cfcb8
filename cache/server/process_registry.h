#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <vector>

#include "cache/store/protocol.h"
#include "support/channel.h"

namespace jitkeep::store {

/// The live processes that use this store. Thread-safe.
class ProcessRegistry {
 public:
  /// Confirms the registration and lists the process. Returns when its connection ends.
  void attend(const Register& identity, Channel& channel);

  /// Asks every process for its counters at once, and waits up to `patience` for the answers.
  std::vector<LiveProcess> poll(Duration patience);

 private:
  struct Member {
    LiveProcess process;
    const Channel* channel = nullptr;
    bool asked = false;  ///< A stopped process is not asked again, so its socket cannot fill.
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Member> members_;
};

}  // namespace jitkeep::store
