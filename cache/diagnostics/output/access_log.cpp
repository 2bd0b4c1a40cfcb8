#include "cache/diagnostics/output/access_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>

#include "support/encoding/digest.h"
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
    begin();
  } catch (const Error& error) {
    give_up(error.what());
  }
}

// Each runtime has its own limit, so a log of several would describe none of them.
void AccessLog::begin() {
  const UniqueFd& file = file_.emplace(path_, O_APPEND).descriptor();
  if (file_->path() != path_) {
    log_.warn(fmt::format("JITKEEP_RECORD: {} is in use; recording to {}", path_.string(),
                          file_->path().string()));
    path_ = file_->path();
  }
  if (file_->size() == 0) {
    append(kHeader);
    return;
  }
  if (read_at(file, 0, kHeader.size()) != kHeader) {
    fail(ErrorCode::bad_config, "it exists, and is not an access log");
  }
  if (read_at(file, file_->size() - 1, 1) != "\n") append("\n");
  log_.warn(fmt::format("JITKEEP_RECORD: adding to the earlier log in {}", path_.string()));
}

void AccessLog::append(std::string_view text) {
  const int file = file_->descriptor().get();
  const ssize_t written = ::write(file, text.data(), text.size());
  if (written < 0) fail_errno("write it");
  if (std::cmp_equal(written, text.size())) return;
  // Half a line could read as a whole one.
  if (ftruncate(file, lseek(file, 0, SEEK_END) - written) != 0) fail_errno("mend it");
  fail(ErrorCode::system, "there is no room for more");
}

void AccessLog::give_up(std::string_view reason) {
  if (ended_.exchange(true)) return;
  log_.warn(fmt::format("JITKEEP_RECORD: not recording to {}: {}", path_.string(), reason));
}

}  // namespace jitkeep
