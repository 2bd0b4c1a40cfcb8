#include "cache/access_log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>

#include "support/digest.h"
#include "support/fail.h"

namespace jitkeep {

void AccessLog::write(const EvictionPolicy::Entry& access) {
  std::call_once(opened_, [this] { open_or_give_up(); });
  if (ended_) return;
  const std::chrono::duration<double, std::milli> cost = access.miss_cost;
  try {
    // The letter keeps a spreadsheet from taking a key for a number.
    append(fmt::format("k{},{},{:.6f}\n", to_hex(access.key.view().substr(0, 8)), access.bytes,
                       cost.count()));
  } catch (const Error& error) {
    give_up(error.what());
  }
}

void AccessLog::open_or_give_up() {
  try {
    open_first_free();
    begin();
  } catch (const Error& error) {
    give_up(error.what());
  }
}

// Each runtime has its own limit, so a log of several would describe none of them.
void AccessLog::open_first_free() {
  const std::filesystem::path wanted = path_;
  const NoForks no_forks;
  for (int attempt = 1;; ++attempt) {
    path_ = wanted;
    if (attempt > 1) path_ += fmt::format(".{}", attempt);
    file_ = UniqueFd(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666));
    if (!file_) fail_errno("open it");
    if (flock(file_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
  }
  unshared_lock_ = KeptFromForks(file_.get());
  if (path_ != wanted) {
    log_.warn(fmt::format("JITKEEP_RECORD: {} is in use; recording to {}", wanted.string(),
                          path_.string()));
  }
}

void AccessLog::begin() {
  struct stat status{};
  if (fstat(file_.get(), &status) != 0) fail_errno("examine it");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::bad_config, "it is not a regular file");
  if (status.st_size == 0) {
    append(kHeader);
    return;
  }
  if (read_at(file_, 0, kHeader.size()) != kHeader) {
    fail(ErrorCode::bad_config, "it exists, and is not an access log");
  }
  if (read_at(file_, status.st_size - 1, 1) != "\n") append("\n");
  log_.warn(fmt::format("JITKEEP_RECORD: adding to the earlier log in {}", path_.string()));
}

void AccessLog::append(std::string_view text) {
  const ssize_t written = ::write(file_.get(), text.data(), text.size());
  if (written < 0) fail_errno("write it");
  if (std::cmp_equal(written, text.size())) return;
  // Half a line could read as a whole one.
  if (ftruncate(file_.get(), lseek(file_.get(), 0, SEEK_END) - written) != 0) fail_errno("mend it");
  fail(ErrorCode::system, "there is no room for more");
}

void AccessLog::give_up(std::string_view reason) {
  if (ended_.exchange(true)) return;
  log_.warn(fmt::format("JITKEEP_RECORD: not recording to {}: {}", path_.string(), reason));
}

}  // namespace jitkeep
