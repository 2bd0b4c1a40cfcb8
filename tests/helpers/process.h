#pragma once

#include <filesystem>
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

/// A file of the build tree, such as "bin/cachectl".
std::filesystem::path built(const std::filesystem::path& name);

}  // namespace jitkeep::test
