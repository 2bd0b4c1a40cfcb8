#include "cache/disk/server/database/open_attempt.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <string_view>

#include "support/fail.h"

namespace jitkeep::store {
namespace {

// Every attempt makes one mark as it starts, and a crash brings that to 16.
constexpr std::string_view kMarksForCrash = "xxxxxxxxxxxxxxx";
constexpr off_t kMostMarks = 64;

constinit std::atomic<int> count_file = -1;

bool has_memory_ulimit() {
  return std::ranges::any_of(std::array{RLIMIT_AS, RLIMIT_DATA}, [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  });
}

void mark_crash() {
  [[maybe_unused]] const ssize_t written =
      write(count_file.exchange(-1), kMarksForCrash.data(), kMarksForCrash.size());
}

void mark_crash_and_die(int signal) {
  mark_crash();
  std::raise(signal);
}

}  // namespace

void OpenAttempt::run(const std::filesystem::path& folder, const std::function<void()>& open) {
  OpenAttempt attempt(folder);
  try {
    open();
  } catch (const Error&) {
    attempt.survive();
    throw;
  }
  attempt.survive();
}

// On a full disk or under a ulimit on memory nothing is counted, as the fault is not the
// database's.
OpenAttempt::OpenAttempt(const std::filesystem::path& folder)
    : path_(folder / kCountFile),
      file_(has_memory_ulimit()
                ? -1
                : open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) {
  if (lseek(file_.get(), 0, SEEK_END) >= kMostMarks) {
    fail(ErrorCode::corrupt_data, "the store dies whenever it opens it");
  }
  write_all(file_, "|");
  count_file = file_.get();

  struct sigaction once{};
  once.sa_handler = mark_crash_and_die;
  once.sa_flags = SA_RESETHAND;
  for (std::size_t i = 0; i < kCrashes.size(); ++i)
    sigaction(kCrashes.at(i), &once, &previous_actions_.at(i));
}

OpenAttempt::~OpenAttempt() {
  mark_crash();
  for (std::size_t i = 0; i < kCrashes.size(); ++i)
    sigaction(kCrashes.at(i), &previous_actions_.at(i), nullptr);
}

void OpenAttempt::survive() {
  count_file = -1;
  unlink(path_.c_str());
}

}  // namespace jitkeep::store
