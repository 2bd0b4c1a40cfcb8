// cachectl: inspects and manages a jitkeep cache, while programs use it.
#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <exception>
#include <map>

#include "cachectl/commands/run.h"
#include "command.h"
#include "runs.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::cachectl {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

struct Command {
  const char* name;
  const char* summary;
  Action (*define)(CLI::App&);
};

constexpr auto kCommands = std::to_array<Command>({
    {"run", "Run a command, with the compiled code of its Python programs in the cache",
     define_run},
    {"stats", "Totals of the disk tier and of the programs that use it now", define_stats},
    {"top", "Watch live programs: memory, hits by tier and compiles", define_top},
    {"explain", "Why each function recompiles, and what to do", define_explain},
    {"doctor", "Is a process's growth the cache, a step or a leak? Or check the installation",
     define_doctor},
    {"report", "Write one HTML page of plots", define_report},
    {"set", "Change a live program's limits or policy", define_set},
    {"trim", "Empty a live program's memory tier", define_trim},
    {"list", "The entries on disk", define_list},
    {"show", "One entry's key, IR and assembly", define_show},
    {"config", "Each setting, its value and where that came from", define_config},
    {"compile", "Compile a .cu or .mlir file through the cache", define_compile},
    {"simulate", "Replay an access log, to choose a policy and a limit", define_simulate},
    {"clear", "Remove every entry from disk; running programs keep their kernels", define_clear},
    {"prune", "Remove entries by age, name or size, and give back their disk space", define_prune},
    {"verify", "Check every entry and remove the damaged; or check bundles", define_verify},
    {"export", "Write entries to a bundle, for an image or another host", define_export},
    {"import", "Add the entries of bundles to the cache", define_import},
});

std::string usage_problem(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> unread = app.remaining();
  if (!app.get_subcommands().empty() || unread.empty()) return error.what();
  if (unread[0].starts_with('-')) return fmt::format("there is no option {}", unread[0]);
  std::array<std::string_view, kCommands.size()> names;
  std::ranges::transform(kCommands, names.begin(), &Command::name);
  return fmt::format("there is no command {}; the nearest is {}", unread[0],
                     nearest(unread[0], names));
}

/// For cachectl with no arguments.
std::string first_screen(const CLI::App& app) {
  try {
    const Settings settings({});
    if (!exists(store::store_path(settings.directory())))
      return app.help() + getting_started(settings);
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return app.help();
}

void print(const Report& report, bool as_json) {
  if (!report.is_printed) write_output(as_json ? json_text(report.json) + "\n" : report.text);
  if (std::fflush(stdout) != 0) fail_errno("write the output");
}

int run(int argc, char** argv) {
  CLI::App app("Inspects and manages a jitkeep cache, while programs use it.", "cachectl");
  app.set_version_flag("--version", "cachectl " JITKEEP_VERSION);
  app.require_subcommand(1);

  std::string directory;
  const auto add_common_options = [&](CLI::App& to) {
    to.add_flag("--json")->description("Print JSON");
    to.add_option("--dir", directory, "The cache directory, in place of JITKEEP_DIR")
        ->type_name("DIR");
  };
  add_common_options(app);
  std::map<std::string, Action> actions;
  for (const Command& command : kCommands) {
    CLI::App& subcommand = *app.add_subcommand(command.name, command.summary);
    actions[command.name] = command.define(subcommand);
    add_common_options(subcommand);
  }
  app.get_subcommand("run")->get_option("--json")->group("");  // The output is the command's.

  if (argc == 1) {
    fmt::print("{}", first_screen(app));
    return kWrongUsage;
  }
  const auto [own_words, command_to_run] = split_at_command({argv, argv + argc});
  try {
    app.parse(static_cast<int>(own_words.size()), argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    print_error(usage_problem(app, error) + "\nRun cachectl --help for the commands and options.");
    return kWrongUsage;
  }

  const CLI::App& chosen = *app.get_subcommands().front();
  Config config;
  // An empty --dir is a script's unset variable, and must not fall back to clearing another cache.
  if (app.count("--dir") + chosen.count("--dir") > 0) config.directory = directory;
  if (config.directory && directory.empty()) {
    print_error("--dir is empty");
    return kWrongUsage;
  }
  if (!command_to_run.empty()) return exec_with_adapters(config, command_to_run);
  warn_once_of_unknown_variables(print_error);
  try {
    const Report report = actions.at(chosen.get_name())(Settings(config));
    print(report, wants_json(chosen));
    return report.found_problem ? kFailed : 0;
  } catch (const CLI::ParseError& error) {
    print_error(error.what());
    return kWrongUsage;
  }
}

}  // namespace
}  // namespace jitkeep::cachectl

int main(int argc, char** argv) {
  try {
    return jitkeep::cachectl::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cachectl: %s\n", jitkeep::printable_lines(error.what()).c_str());
    return jitkeep::cachectl::kFailed;
  }
}
