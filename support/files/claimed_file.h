#pragma once

#include <filesystem>

#include "support/files/file.h"
#include "support/process/fork_safety.h"

namespace jitkeep {

/// A regular file that no other runtime is writing: the one that is named, or else the first free
/// one of NAME.2, NAME.3 and so on. Its content is left as it is.
class ClaimedFile {
 public:
  explicit ClaimedFile(const std::filesystem::path& wanted, int more_flags = 0);

  const std::filesystem::path& path() const { return path_; }
  const UniqueFd& descriptor() const { return file_; }
  std::uint64_t size() const;

 private:
  std::filesystem::path path_;
  UniqueFd file_;
  CloseOnFork close_on_fork_;
};

}  // namespace jitkeep
