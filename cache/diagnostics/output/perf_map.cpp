#include "cache/diagnostics/output/perf_map.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/fail.h"
#include "support/files/file.h"
#include "support/text/text.h"

namespace jitkeep {

// Other compilers in the process may write the file too, so each line is one write at its end.
void add_to_perf_map(ByteView code, std::string_view name) {
  const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
  const UniqueFd file(open(
      path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) fail_errno("open", path);
  if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_nlink != 1) {
    fail(ErrorCode::system, "{} is not a plain file of this user's", path);
  }
  const std::string line =
      fmt::format("{:x} {:x} {}\n", reinterpret_cast<std::uintptr_t>(code.data()), code.size(),
                  printable(name));
  if (!write_all(file, line)) fail_errno("write", path);
}

}  // namespace jitkeep
