#include "jit/worker/serve.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <exception>

#include "support/process/channel.h"
#include "support/threads/thread.h"

namespace jitkeep::worker {

int serve_messages(const std::function<Bytes(ByteView)>& answer) {
  struct stat input{};
  if (fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode)) {
    std::fprintf(stderr, "jitkeep starts %s by itself.\n", program_invocation_short_name);
    return 2;
  }
  try {
    const int watched = dup(STDIN_FILENO);
    start_background_thread("watchdog", [watched] {
      const Channel parent{UniqueFd(watched)};
      while (!parent.hung_up(kForever)) continue;
      _exit(0);
    }).detach();

    Channel channel{UniqueFd(STDIN_FILENO)};
    while (const std::optional<ByteView> request = channel.receive())
      channel.send(answer(*request));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace jitkeep::worker
