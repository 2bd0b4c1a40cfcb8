#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>

#include <jitkeep/error.h>

#include "analysis/read_log.h"
#include "analysis/simulation.h"
#include "cachectl/command.h"
#include "cachectl/output/progress_bar.h"
#include "cachectl/output/table.h"
#include "policies/built_in.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

constexpr ByteCount kLeastInMiB = 8_MiB;  // A smaller recommendation is rounded to KiB.

struct SimulateOptions {
  std::string log;
  std::vector<std::string> policies;
  std::vector<std::string> limits;
};

std::vector<Policy> chosen_policies(const std::vector<std::string>& names) {
  std::set<std::string> wanted;
  try {
    for (const std::string& name : names) wanted.insert(Policy(name).name());
  } catch (const Error& error) {
    throw CLI::ValidationError("--policy", error.what());
  }
  std::vector<Policy> policies = built_in_policies();
  if (!wanted.empty()) {
    std::erase_if(policies, [&](const Policy& policy) { return !wanted.contains(policy.name()); });
  }
  return policies;
}

std::vector<ByteCount> chosen_limits(const std::vector<std::string>& sizes,
                                     const WorkingSet& working_set) {
  if (sizes.empty()) return limits_for(working_set);
  std::set<ByteCount> limits;
  for (const std::string& size : sizes) {
    const std::optional<ByteCount> limit =
        parse_size(unquoted(size), [&] { return working_set.bytes; });
    if (!limit) refuse_value("--limit", size, "like 512M, 1048576 or 25% (100% at most)");
    limits.insert(*limit);
  }
  return {limits.begin(), limits.end()};
}

std::string describe(TotalTime time) {
  return format_duration(std::chrono::round<Duration>(std::min<TotalTime>(time, kForever)));
}

/// What to set: the simulated limit and the history that it left out, in a round number.
ByteCount limit_to_set(const Simulation::Row& row, std::size_t policy) {
  if (row.limit == ByteCount::unlimited()) return row.limit;
  const ByteCount needed = std::max(row.limit + row.replays[policy].history, kSmallestMemoryLimit);
  return {round_up(needed.value, (needed >= kLeastInMiB ? 1_MiB : 1_KiB).value)};
}

std::vector<std::string> shell_lines(const Simulation& simulation, Simulation::Advice advice) {
  const ByteCount limit = limit_to_set(simulation.rows[advice.row], advice.policy);
  std::string size = limit >= kLeastInMiB ? fmt::format("{}MiB", limit.value >> 20U)
                                          : fmt::format("{}KiB", limit.value >> 10U);
  if (limit == ByteCount::unlimited()) size = "unlimited";
  return {"export JITKEEP_POLICY=" + simulation.policies[advice.policy].name(),
          "export JITKEEP_MEMORY_LIMIT=" + size};
}

Json result_as_json(const Simulation& simulation, const Simulation::Row& row, std::size_t policy) {
  const Replay& replay = row.replays[policy];
  return {{"policy", simulation.policies[policy].name()},
          {"limit", limit_as_json(row.limit.value)},
          {"misses", replay.misses},
          {"compile_ms", in_milliseconds(replay.cost)},
          {"lower_bound_ms", in_milliseconds(row.lower_bound)},
          {"history_bytes", replay.history.value}};
}

Json as_json(const WorkingSet& working_set, const Simulation& simulation,
             Simulation::Advice advice) {
  const bool single = simulation.rows.size() == 1 && simulation.policies.size() == 1;
  Json json = single ? result_as_json(simulation, simulation.rows[0], 0) : Json::object();
  json["log"] = {{"accesses", working_set.uses},
                 {"keys", working_set.keys},
                 {"bytes", working_set.bytes.value},
                 {"first_uses_ms", in_milliseconds(working_set.first_uses)}};
  for (const Simulation::Row& row : simulation.rows) {
    for (std::size_t policy = 0; policy < simulation.policies.size(); ++policy) {
      json["results"].push_back(result_as_json(simulation, row, policy));
    }
  }
  json["recommendation"] = {
      {"policy", simulation.policies[advice.policy].name()},
      {"limit", limit_as_json(limit_to_set(simulation.rows[advice.row], advice.policy).value)},
      {"shell", shell_lines(simulation, advice)}};
  return json;
}

/// A row for each limit, and a column for each policy.
std::string policy_table(std::string_view title, const Simulation& simulation,
                         std::string (*cell)(const Replay&), bool with_bound = false) {
  std::vector<std::string> header{"LIMIT"};
  for (const Policy& policy : simulation.policies) header.push_back(policy.name());
  if (with_bound) header.emplace_back("lower bound");
  Table table(std::string(header.size(), 'r'), header);
  for (const Simulation::Row& row : simulation.rows) {
    std::vector<std::string> cells{format_size(row.limit)};
    std::ranges::transform(row.replays, std::back_inserter(cells), cell);
    if (with_bound) cells.push_back(describe(row.lower_bound));
    table.add(std::move(cells));
  }
  return fmt::format("\n{}\n{}", title, table.text());
}

/// Compile time runs to the right. Each limit has a bar for the advised policy, over the bound's.
std::string curve(const Simulation& simulation, std::size_t advised) {
  constexpr double kWidth = 60;
  TotalTime longest{1};
  for (const Simulation::Row& row : simulation.rows) {
    longest = std::max({longest, row.replays[advised].cost, row.replays[0].cost});
  }
  const auto width = [&](TotalTime time) {
    return static_cast<std::size_t>(std::lround(kWidth * (time / longest)));
  };

  Table table("rrl");
  for (const Simulation::Row& row : simulation.rows) {
    std::string bar(width(row.lower_bound), '#');
    bar.resize(width(row.replays[advised].cost), '=');
    bar.resize(std::max(bar.size(), width(row.replays[0].cost)), '.');
    table.add({format_size(row.limit), describe(row.replays[advised].cost), bar});
  }
  return fmt::format(
      "\nCompile time by limit: # the lower bound, = what {} adds{}\n{}",
      simulation.policies[advised].name(),
      advised > 0 ? ", . what " + simulation.policies[0].name() + " adds to that" : "",
      table.text());
}

std::string summary(const WorkingSet& working_set) {
  Table table("ll");
  table.add({"accesses", format_count(working_set.uses)});
  table.add({"entries", fmt::format("{}, of {} in all", format_count(working_set.keys),
                                    format_size(working_set.bytes))});
  table.add({"first uses", describe(working_set.first_uses)});
  return table.text() +
         "Times are the log's: with the disk tier on, it records reloads, not compiles.\n" +
         (working_set.uses == working_set.keys
              ? "No entry is used twice, so no limit or policy would help.\n"
              : "");
}

std::string as_text(const WorkingSet& working_set, const Simulation& simulation,
                    Simulation::Advice advice) {
  const Simulation::Row& row = simulation.rows[advice.row];
  const Replay& advised = row.replays[advice.policy];
  return summary(working_set) +
         policy_table(
             "Compile time", simulation, [](const Replay& at) { return describe(at.cost); },
             /*with_bound=*/true) +
         policy_table("Misses", simulation,
                      [](const Replay& at) { return format_count(at.misses); }) +
         policy_table("History, which is not charged above", simulation,
                      [](const Replay& at) { return format_size(at.history); }) +
         curve(simulation, advice.policy) +
         fmt::format(
             "\n# Recommended: {} of compiling, in {} for entries and {} for history.\n{}\n",
             describe(advised.cost), format_size(row.limit), format_size(advised.history),
             fmt::join(shell_lines(simulation, advice), "\n"));
}

Report simulate(const SimulateOptions& options) {
  std::vector<Policy> policies = chosen_policies(options.policies);
  chosen_limits(options.limits, WorkingSet({}));  // Wrong usage is told before a long log is read.
  const std::vector<Access> accesses = read_access_log(options.log);
  const WorkingSet working_set(accesses);
  ProgressBar progress("Replaying");
  const Simulation simulation(accesses, std::move(policies),
                              chosen_limits(options.limits, working_set),
                              std::bind_front(&ProgressBar::show, &progress));
  const Simulation::Advice advice = simulation.advice();
  return {.json = as_json(working_set, simulation, advice),
          .text = as_text(working_set, simulation, advice)};
}

}  // namespace

Action define_simulate(CLI::App& command) {
  const auto options = std::make_shared<SimulateOptions>();
  command
      .add_option("LOG", options->log, "From JITKEEP_RECORD, or any CSV of key,bytes,compile_ms")
      ->required();
  add_repeatable_option(command, "--policy", options->policies, "NAME",
                        "Only this policy; may be repeated")
      ->delimiter(',');
  add_repeatable_option(
      command, "--limit", options->limits, "SIZE",
      "Only this limit; may be repeated. A percentage is of all the log's entries");
  return [options](const Settings& /*settings*/) { return simulate(*options); };
}

}  // namespace jitkeep::cachectl
