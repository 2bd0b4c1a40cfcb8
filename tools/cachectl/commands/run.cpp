#include "run.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "cachectl/adapters.h"
#include "cachectl/command.h"
#include "support/files/file.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

void set_variable(const char* name, const char* value) {
  setenv(name, value, /*replace=*/1);  // NOLINT(concurrency-mt-unsafe): there is one thread.
}

void set_unless_set(const char* name, const char* value) {
  const char* const present = std::getenv(name);
  if (present == nullptr || *present == '\0') set_variable(name, value);
}

bool is_python(std::string_view program) {
  return std::filesystem::path(program).filename().native().starts_with("python");
}

/// As execvp would find it.
std::filesystem::path find_program(std::string_view name) {
  const char* const folders = std::getenv("PATH");
  if (name.find('/') != std::string_view::npos || folders == nullptr) return name;
  for (const std::string_view folder : split(folders, ':')) {
    std::filesystem::path path = std::filesystem::path(folder) / name;
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return name;
}

/// The program itself, or what its first line names. Empty if neither is a Python.
std::string python_of(std::string_view program) {
  if (is_python(program)) return std::string(program);
  const UniqueFd file(open(find_program(program).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const Bytes start = read_at(file, 0, 255);
  const std::string_view text = start;
  if (!text.starts_with("#!")) return "";
  for (const std::string_view word : split(text.substr(2, text.find('\n') - 2), ' ')) {
    if (is_python(word)) return std::string(word);
  }
  return "";
}

}  // namespace

Action define_run(CLI::App& command) {
  // Only for the help, as `split_at_command` takes these words away before they are parsed.
  command.add_option("COMMAND", "The command and its arguments")->expected(0, -1)->type_name("");
  command.footer(
      "It sets JITKEEP_ADAPTERS=all and PYTHONHASHSEED=0, each unless it is set, and becomes the\n"
      "command. For example: JITKEEP_MEMORY_LIMIT=512MiB cachectl run python train.py");
  return [](const Settings& /*settings*/) -> Report {
    throw CLI::ValidationError("run needs a command, as in: cachectl run python train.py");
  };
}

CommandLine split_at_command(std::span<char*> words) {
  bool is_run = false;
  for (std::size_t at = 1; at < words.size(); ++at) {
    const std::string_view word = words[at];
    if (is_run && word == "--") return {words.first(at), words.subspan(at + 1)};
    if (word == "--dir") ++at;
    if (word.starts_with('-')) continue;
    if (is_run) return {words.first(at), words.subspan(at)};
    is_run = word == "run";
    if (!is_run) break;
  }
  return {words, {}};
}

int exec_with_adapters(const Config& config, std::span<char*> command) {
  const Settings settings(config);  // A bad value is refused now, and not hours into the run.
  if (config.directory)
    set_variable("JITKEEP_DIR",
                 settings.directory().empty() ? "off" : settings.directory().c_str());
  set_unless_set(kAdaptersVariable, "all");
  set_unless_set("PYTHONHASHSEED", "0");

  if (means_off(unquoted(std::getenv(kAdaptersVariable)))) {
    if (settings.log().enabled(LogLevel::warn))
      print_error("no adapter will run, as JITKEEP_ADAPTERS is off");
  } else if (const std::string python = python_of(command[0]);
             !python.empty() && lacks_jitkeep(python)) {
    print_error(fmt::format(
        "no adapter will run, as jitkeep is not installed for {}; install its wheel there",
        python));
  }
  execvp(command[0], command.data());
  const int error = errno;
  print_error(fmt::format("cannot run {}: {}", command[0], std::strerror(error)));
  return error == ENOENT ? kNotFound : kCannotRun;
}

}  // namespace jitkeep::cachectl
