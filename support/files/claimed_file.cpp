#include "support/files/claimed_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "support/fail.h"

namespace jitkeep {

ClaimedFile::ClaimedFile(const std::filesystem::path& wanted, int more_flags) {
  const NoForks no_forks;
  for (int attempt = 1;; ++attempt) {
    path_ = wanted;
    if (attempt > 1) path_ += fmt::format(".{}", attempt);
    file_ =
        UniqueFd(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | more_flags, 0666));
    if (!file_) fail_errno("open it");
    size();
    if (flock(file_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
  }
  close_on_fork_ = CloseOnFork(file_.get());
}

std::uint64_t ClaimedFile::size() const {
  struct stat status{};
  if (fstat(file_.get(), &status) != 0) fail_errno("examine it");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::bad_config, "it is not a regular file");
  return status.st_size;
}

}  // namespace jitkeep
