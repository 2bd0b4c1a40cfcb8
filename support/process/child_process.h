#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/files/file.h"

namespace jitkeep {

/// A helper program. It gets `input` as standard input and none of our other descriptors, default
/// signal handling and a process group of its own. What it prints is kept in memory.
///
/// The destructor kills and reaps it. Works when the host ignores SIGCHLD or reaps children itself.
class ChildProcess {
 public:
  ChildProcess(const std::filesystem::path& program, const std::vector<std::string>& arguments,
               const UniqueFd& input);
  ~ChildProcess() { reap(); }

  pid_t pid() const { return pid_; }

  /// Kills the child unless it has ended, and says how it ended: "exited with status 3".
  std::string stop();

  /// After `stop`: whether SIGKILL or SIGTERM ended it, or the host has taken its status.
  bool may_have_been_killed() const;

  /// The last few kilobytes that it printed, safe for a terminal.
  std::string output() const;

 private:
  void reap() noexcept;

  UniqueFd output_;
  pid_t pid_ = 0;
  bool reaped_ = false;
  std::optional<int> status_;
};

}  // namespace jitkeep
