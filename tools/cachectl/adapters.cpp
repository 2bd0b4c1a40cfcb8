#include "adapters.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cachectl/output/table.h"
#include "support/files/file.h"
#include "support/text/text.h"

namespace jitkeep::cachectl {
namespace {

/// What it prints, if it runs and succeeds.
std::optional<Bytes> ask_python(std::vector<std::string> command) {
  constexpr std::size_t kLongest = 1 << 16;
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  const UniqueFd output(memfd_create("python-output", MFD_CLOEXEC));
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, output.get(), STDOUT_FILENO);
  for (const int stream : {STDIN_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&streams, stream, "/dev/null", O_RDWR, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &streams, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) != child || status != 0) return std::nullopt;
  return read_at(output, 0, kLongest);
}

}  // namespace

bool lacks_jitkeep(const std::string& python) {
  const std::optional<Bytes> answer =
      ask_python({python, "-c",
                  "import os, sys; os.write(1, str('_jitkeep_startup' in sys.modules).encode()); "
                  "os._exit(0)"});
  return answer && answer->ends_with("False");
}

Report list_adapters() {
  static const Json frameworks = Json::parse(
#include "frameworks.inc"
  );
  const char* const of_wheel = std::getenv("_JITKEEP_PYTHON");
  const std::string python = of_wheel != nullptr ? of_wheel : "python3";
  const Json versions =
      Json::parse(ask_python({python, "-P", "-m", "_jitkeep_startup"}).value_or(""), nullptr,
                  /*allow_exceptions=*/false);
  Json adapters = Json::array();
  Table table("lll");
  for (const auto& [name, row] : frameworks.items()) {
    const Json version = versions.is_object() ? versions.value(name, Json()) : Json();
    adapters.push_back({{"name", name}, {"version", version}, {"does", row.at("does")}});
    table.add({name, version.is_string() ? printable(version.get<std::string>()) : "not found",
               row.at("does")});
  }
  return {.json = adapters,
          .text = fmt::format("Adapters for cachectl run, in {}{}:\n{}", printable(python),
                              versions.is_object() ? "" : ", which lacks jitkeep's wheel",
                              table.text())};
}

}  // namespace jitkeep::cachectl
