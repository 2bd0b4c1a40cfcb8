#include "support/process/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "support/fail.h"
#include "support/non_copyable.h"
#include "support/text/text.h"

// Null before glibc 2.34. NOLINTNEXTLINE(readability-redundant-declaration)
extern "C" [[gnu::weak]] int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t*,
                                                                      int) noexcept;

namespace jitkeep {
namespace {

/// Debian names a library's package after its file: libfmt.so.9 is in libfmt9.
std::string advice_on_missing_library(std::string_view output) {
  constexpr std::string_view kLoaderError = "error while loading shared libraries: ";
  const std::size_t start = output.find(kLoaderError);
  if (start == std::string_view::npos) return "";
  const std::string_view file = split(output.substr(start + kLoaderError.size()), ':').front();
  const std::size_t suffix = file.find(".so.");
  if (suffix == std::string_view::npos) return "";
  const std::string package =
      file == "libz.so.1" ? "zlib1g"
                          : fmt::format("{}{}", file.substr(0, suffix), file.substr(suffix + 4));
  return printable(fmt::format(" (on Debian, install the package {})", package));
}

class SpawnPlan : NonCopyable {
 public:
  SpawnPlan(int input, int output) {
    posix_spawn_file_actions_init(&actions_);
    if (input >= 0) {
      posix_spawn_file_actions_adddup2(&actions_, input, STDIN_FILENO);
    } else {
      posix_spawn_file_actions_addopen(&actions_, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    }
    posix_spawn_file_actions_adddup2(&actions_, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions_, output, STDERR_FILENO);
    close_the_rest();

    posix_spawnattr_init(&attributes_);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes_, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes_, &signals);
    posix_spawnattr_setflags(
        &attributes_, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  }
  ~SpawnPlan() {
    posix_spawn_file_actions_destroy(&actions_);
    posix_spawnattr_destroy(&attributes_);
  }

  pid_t spawn(std::vector<std::string> command) const {
    std::vector<char*> argv;
    argv.reserve(command.size() + 1);
    for (std::string& word : command) argv.push_back(word.data());
    argv.push_back(nullptr);

    // Profilers and allocators preloaded into the host are not meant for its helpers, nor are
    // secrets.
    std::vector<char*> environment;
    for (char* const* entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
      const std::string_view assignment = *entry;
      if (assignment.starts_with("LD_PRELOAD=") || assignment.starts_with("JITKEEP_REMOTE"))
        continue;
      environment.push_back(*entry);
    }
    environment.push_back(nullptr);

    pid_t pid = 0;
    const int error =
        posix_spawn(&pid, argv[0], &actions_, &attributes_, argv.data(), environment.data());
    if (error == 0) return pid;
    errno = error;
    fail_errno("start", command[0]);
  }

 private:
  void close_the_rest() {
    if (posix_spawn_file_actions_addclosefrom_np != nullptr) {
      posix_spawn_file_actions_addclosefrom_np(&actions_, STDERR_FILENO + 1);
      return;
    }
    std::error_code error;
    for (std::filesystem::directory_iterator file("/proc/self/fd", error), end; file != end;
         file.increment(error)) {
      if (const int fd = std::stoi(file->path().filename()); fd > STDERR_FILENO)
        posix_spawn_file_actions_addclose(&actions_, fd);
    }
  }

  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
};

}  // namespace

ChildProcess::ChildProcess(const std::filesystem::path& program,
                           const std::vector<std::string>& arguments, const UniqueFd& input)
    : output_(memfd_create("jitkeep-helper-output", MFD_CLOEXEC)) {
  if (!output_) fail_errno("create a file in memory");
  std::vector<std::string> command{program.string()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  pid_ = SpawnPlan(input.get(), output_.get()).spawn(std::move(command));
}

void ChildProcess::reap() noexcept {
  if (std::exchange(reaped_, true)) return;
  int status = 0;
  // Asking first proves that the number still names our child: the host may have reaped it.
  pid_t result = waitpid(pid_, &status, WNOHANG);
  if (result == 0) {
    kill(pid_, SIGKILL);
    do {
      result = waitpid(pid_, &status, 0);
    } while (result < 0 && errno == EINTR);
  }
  if (result == pid_) status_ = status;
}

std::string ChildProcess::stop() {
  reap();
  if (!status_) return "ended";
  if (WIFEXITED(*status_)) return fmt::format("exited with status {}", WEXITSTATUS(*status_));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the text for each thread.
  return fmt::format("died of signal {} ({})", WTERMSIG(*status_), strsignal(WTERMSIG(*status_)));
}

bool ChildProcess::may_have_been_killed() const {
  return !status_ || (WIFSIGNALED(*status_) &&
                      (WTERMSIG(*status_) == SIGKILL || WTERMSIG(*status_) == SIGTERM));
}

std::string ChildProcess::output() const {
  constexpr off_t kShown = 8192;
  struct stat status{};
  if (fstat(output_.get(), &status) != 0) return {};
  const Bytes tail = read_at(output_, std::max<off_t>(0, status.st_size - kShown), kShown);
  return printable_lines(trimmed(tail)) + advice_on_missing_library(tail);
}

}  // namespace jitkeep
