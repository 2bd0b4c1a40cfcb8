#pragma once

#include <filesystem>
#include <mutex>
#include <vector>

#include "cache/disk/runs.h"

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
  /// Needs the lock. Reads the file the first time.
  std::vector<Run>& loaded();

  const std::filesystem::path path_;
  std::mutex mutex_;
  std::optional<std::vector<Run>> runs_;  ///< Those that have ended are in the order of that.
  bool is_dirty_ = false;
  Clock::time_point next_save_ = Clock::now() + std::chrono::seconds(2);
};

}  // namespace jitkeep::store
