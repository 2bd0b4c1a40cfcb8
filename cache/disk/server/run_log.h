#pragma once

#include <filesystem>
#include <vector>

#include "cache/disk/runs.h"
#include "support/threads/mutex.h"

namespace jitkeep::store {

/// The live runs and the latest that have ended. They are saved in one small file, so that they
/// outlast the store. A file that cannot be read or written costs only that history. Thread-safe.
class RunLog {
 public:
  static constexpr std::size_t kMostEnded = 16;
  static constexpr std::size_t kMostSnapshots = 240;

  /// `path` is the store's folder.
  explicit RunLog(std::filesystem::path path) : path_(std::move(path)) {}

  void update(const RunId& id, const Status& status, Duration now = unix_time());
  void end(const RunId& id);

  /// The last to start comes last.
  std::vector<Run> runs();

  void forget_ended();

  /// Does nothing if nothing has changed.
  void save();
  /// For a timer. The larger the file is, the longer a change waits.
  void save_if_due();

 private:
  /// Reads the file the first time.
  std::vector<Run>& loaded() REQUIRES(mutex_);

  const std::filesystem::path path_;
  PlainMutex mutex_;
  std::optional<std::vector<Run>> runs_
      GUARDED_BY(mutex_);  ///< Those that have ended are in the order of that.
  bool is_dirty_ GUARDED_BY(mutex_) = false;
  Clock::time_point next_save_ GUARDED_BY(mutex_) = Clock::now() + std::chrono::seconds(2);
};

}  // namespace jitkeep::store
