#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace jitkeep::test {

struct Finished {
  int status = 0;  ///< The exit status, or 128 plus the signal.
  std::string out;
  std::string err;
};

/// Runs a program to its end, with `variables` added to the environment.
Finished run(const std::vector<std::string>& command,
             const std::map<std::string, std::string>& variables = {});

/// Runs `body` in a forked child, and returns the child's status as waitpid gives it: 0 if `body`
/// returned true. One that hangs ends by SIGALRM.
int status_of_fork(const std::function<bool()>& body);

/// A file of the build tree, such as "bin/cachectl".
std::filesystem::path built(const std::filesystem::path& name);

/// A file of the source tree, such as "docs/configuration.md".
std::filesystem::path source_file(const std::filesystem::path& name);

}  // namespace jitkeep::test
