// set and trim: commands for live processes.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <memory>

#include "cachectl/output/table.h"
#include "cachectl/store_access.h"
#include "support/fail.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

constexpr std::string_view kVariablePrefix = "JITKEEP_";

struct ProcessFilter {
  void add_options(CLI::App& command) {
    CLI::Option* const one = add_pid_option(command, pid, "The process, from cachectl top");
    command.add_flag("--all", everyone, "Every process that uses this cache")->excludes(one);
  }

  std::optional<pid_t> pid;
  bool everyone = false;
};

struct SetOptions {
  ProcessFilter processes;
  std::map<std::string_view, std::optional<std::string>> values;  ///< By variable.
  std::vector<std::string> assignments;
};

Report send_command(const Settings& settings, const ProcessFilter& processes,
                    const store::Command& command) {
  if (!processes.pid && !processes.everyone)
    throw CLI::ValidationError("name a process with --pid, or give --all");
  const pid_t pid = processes.pid.value_or(store::SendCommand::kEveryone);
  auto store = open_store(settings);
  const auto before = ask(store, store::SendCommand{store::Report(), pid});
  if (before.empty()) {
    fail(ErrorCode::invalid_argument,
         "{} the cache in {}; see cachectl top, or name its directory with --dir",
         processes.pid ? fmt::format("process {} is not using", pid) : "no process is using",
         settings.directory().native());
  }

  Report report{.json = {{"processes", Json::array()}}, .text = ""};
  Table table("rlrrrl", {"PID", "PROGRAM", "CACHE", "RESIDENT", "LIMIT", "POLICY"});
  for (const auto& [identity, status] : store->ask(store::SendCommand{command, pid})) {
    Json& json = report.json["processes"].emplace_back(
        Json{{"pid", identity.pid}, {"program", identity.program}});
    const std::string problem =
        status ? status->problem : "it has not answered, and may still apply it";
    if (!problem.empty()) {
      json["problem"] = problem;
      report.text += fmt::format("process {}: {}\n", identity.pid, printable(problem));
      report.found_problem = true;
      continue;
    }
    const auto earlier = std::ranges::find(before, identity, &store::LiveProcess::identity);
    const store::Status& then =
        earlier != before.end() && earlier->status ? *earlier->status : *status;
    const auto change = [&](const char* counter) {
      const std::uint64_t from = value_in(then.counters, counter);
      const std::uint64_t to = value_in(status->counters, counter);
      json["before"][counter] = from;
      json["after"][counter] = to;
      return (from != to ? format_size({from}) + " -> " : "") + format_size({to});
    };
    table.add({std::to_string(identity.pid), identity.program, change("memory_bytes"),
               change("resident_bytes"), change("memory_limit"), status->policy});
    json["policy"] = status->policy;
  }
  report.text = table.text() + report.text;
  return report;
}

/// "memory-limit" and "jitkeep_memory_limit" both give "JITKEEP_MEMORY_LIMIT".
std::string variable_named(std::string_view name) {
  std::vector<std::string_view> tunable;
  for (const Setting& setting : settings_table()) {
    if (simplified(name) == simplified(setting.name) ||
        simplified(name) == simplified(setting.name.substr(kVariablePrefix.size()))) {
      return std::string(setting.name);
    }
    if (is_tunable(setting)) tunable.push_back(setting.name);
  }
  throw CLI::ValidationError(
      fmt::format("there is no setting {}; choose from {}", name, fmt::join(tunable, ", ")));
}

Report set(const Settings& settings, const SetOptions& options) {
  store::Configure request;
  for (const auto& [variable, value] : options.values) {
    if (value) request.settings.push_back({std::string(variable), *value});
  }
  for (const std::string& assignment : options.assignments) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos)
      throw CLI::ValidationError(fmt::format("write {} as NAME=VALUE", assignment));
    request.settings.push_back(
        {variable_named(assignment.substr(0, equals)), assignment.substr(equals + 1)});
  }
  if (request.settings.empty())
    throw CLI::ValidationError("say what to set, such as --memory-limit 64MiB");
  try {
    settings.parse_changes(request.settings, /*from_outside=*/true);
  } catch (const Error& error) {
    throw CLI::ValidationError(error.what());
  }
  return send_command(settings, options.processes, request);
}

}  // namespace

Action define_set(CLI::App& command) {
  const auto options = std::make_shared<SetOptions>();
  options->processes.add_options(command);
  for (const Setting& setting : settings_table()) {
    if (!is_tunable(setting)) continue;
    std::string flag = "--" + lowercase(setting.name.substr(kVariablePrefix.size()));
    std::ranges::replace(flag, '_', '-');
    command
        .add_option(flag, options->values[setting.name],
                    fmt::format("{} ({})", setting.meaning, setting.examples))
        ->type_name("VALUE");
  }
  command.add_option("SETTINGS", options->assignments, "The same, written like JITKEEP_POLICY=lru")
      ->type_name("NAME=VALUE");
  return [options](const Settings& settings) { return set(settings, *options); };
}

Action define_trim(CLI::App& command) {
  const auto processes = std::make_shared<ProcessFilter>();
  processes->add_options(command);
  return [processes](const Settings& settings) {
    return send_command(settings, *processes, store::Trim());
  };
}

}  // namespace jitkeep::cachectl
