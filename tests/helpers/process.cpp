#include "helpers/process.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "support/fail.h"
#include "support/files/file.h"

namespace jitkeep::test {
namespace {

std::string content(const UniqueFd& file) {
  return read_at(file, 0, lseek(file.get(), 0, SEEK_END));
}

}  // namespace

Finished run(const std::vector<std::string>& command,
             const std::map<std::string, std::string>& variables) {
  std::vector<std::string> words{"env"};
  for (const auto& [name, value] : variables) words.push_back(fmt::format("{}={}", name, value));
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  const UniqueFd out(memfd_create("out", MFD_CLOEXEC));
  const UniqueFd err(memfd_create("err", MFD_CLOEXEC));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, out.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err.get(), STDERR_FILENO);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  int status = 0;
  if (error != 0 || waitpid(pid, &status, 0) != pid) fail_errno("run", command.front());
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .out = content(out),
          .err = content(err)};
}

int status_of_fork(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

std::filesystem::path built(const std::filesystem::path& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / name;
}

std::filesystem::path source_file(const std::filesystem::path& name) {
  return read_file(built("tests/source_dir.txt")).value() / name;
}

}  // namespace jitkeep::test
