// jitkeep-store FOLDER [--trust-anyone]: the process that owns one store. The library starts it on
// first use.
//
// Standard input is a socket to the starter, which gets one message: empty once a store is
// listening, or else the reason why none is.
#include <fcntl.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <exception>

#include "cache/disk/resource_limits.h"
#include "cache/disk/server/server.h"
#include "support/fail.h"
#include "support/process/channel.h"

namespace jitkeep::store {
namespace {

constexpr Duration kIdleExit = std::chrono::seconds(10);

void prepare_process() {
  umask(0077);
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is then a write error like any other.
  lift_inherited_limits();
  // Each arena takes 64 MiB of addresses, of which a ulimit may leave few.
  mallopt(M_ARENA_MAX, 2);  // NOLINT(concurrency-mt-unsafe): there is one thread.
}

/// True in a new process with no parent to wait for it and no terminal; false in the caller.
bool fork_daemon() {
  const pid_t child = fork();
  if (child < 0) fail_errno("start the store");
  if (child > 0) return false;
  setsid();
  const UniqueFd null_device(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null_device.get(), fd);
  return true;
}

void notify_parent(ByteView problem) { Channel(UniqueFd(STDIN_FILENO)).send(problem); }

int run(const char* folder, Trust trust) {
  prepare_process();
  std::optional<Server> server;
  try {
    server = Server::claim(Directory(folder, trust));
    if (!server || !fork_daemon()) {
      notify_parent("");
      return 0;
    }
  } catch (const Error& error) {
    notify_parent(fmt::format("{}: {}", folder, error.what()));
    return 1;
  }
  server->run(kIdleExit);
  return 0;
}

}  // namespace
}  // namespace jitkeep::store

int main(int argc, char** argv) {
  struct stat input{};
  const bool trusts = argc == 3 && std::string_view(argv[2]) == "--trust-anyone";
  if ((argc != 2 && !trusts) || fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode)) {
    std::fputs("jitkeep starts jitkeep-store by itself. To inspect a cache, use cachectl.\n",
               stderr);
    return 2;
  }
  try {
    using jitkeep::store::Trust;
    return jitkeep::store::run(argv[1], trusts ? Trust::anyone : Trust::own_user);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "jitkeep-store: %s\n", error.what());
    return 1;
  }
}
