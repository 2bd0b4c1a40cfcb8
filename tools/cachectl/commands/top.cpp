#include <unistd.h>

#include <algorithm>
#include <memory>

#include "cachectl/output/screen.h"
#include "cachectl/output/table.h"
#include "cachectl/runs.h"
#include "cachectl/store_access.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

constexpr std::size_t kFunctionsShown = 40;
// With these, all figures fit in 80 columns.
constexpr std::size_t kWidestProgram = 17;
constexpr std::size_t kWidestFunction = 32;

struct TopOptions {
  bool once = false;
  Duration interval = std::chrono::seconds(1);
};

std::string gauge(std::uint64_t used, std::uint64_t limit) {
  constexpr std::uint64_t kWidth = 10;
  const std::uint64_t filled =
      limit == 0 ? 0 : std::min(kWidth, (used * kWidth + limit / 20) / limit);
  return fmt::format("[{:.<{}}]", std::string(filled, '#'), kWidth);
}

/// Only none and all are shown as 0% and 100%.
std::string percentage(std::uint64_t part, std::uint64_t whole) {
  if (part == 0) return "-";
  if (part == whole) return "100%";
  return fmt::format(
      "{:.1f}%",
      std::clamp(100 * static_cast<double>(part) / static_cast<double>(whole), 0.1, 99.9));
}

/// Its calls are counted since the `earlier` view, if that has it.
void add_process(const KnownRun& run, const std::vector<KnownRun>& earlier, Table& sizes,
                 Table& rates, Json& list) {
  const auto before = std::ranges::find(earlier, run.id, &KnownRun::id);
  const auto since = [&](const char* counter) {
    return run.value(counter) - (before != earlier.end() ? before->value(counter) : 0);
  };
  std::uint64_t calls = 0;
  for (const auto& [tier, counter] : kCallCounters) calls += since(counter);

  Json json = run.identity();
  json.update({{"answered", run.answered}, {"policy", run.policy}, {"calls", calls}});
  for (const char* const counter :
       {"memory_bytes", "memory_limit", "resident_bytes", "compiles_in_flight"})
    json[counter] = run.value(counter);
  const std::uint64_t used = run.value("memory_bytes");
  const std::uint64_t limit = run.value("memory_limit");
  const std::string pid = std::to_string(run.id.pid);
  sizes.add({pid, abridged(run.id.program, kWidestProgram), format_size({used}), gauge(used, limit),
             format_size({limit}), format_size({run.value("resident_bytes")}),
             run.answered ? run.policy : "(silent)"});
  std::vector<std::string> cells{pid, format_count(calls)};
  for (const auto& [tier, counter] : kCallCounters) {
    cells.push_back(percentage(since(counter), calls));
    json["rates"][tier] = static_cast<double>(since(counter)) /
                          static_cast<double>(std::max<std::uint64_t>(calls, 1));
  }
  cells.push_back(format_count(run.value("compiles_in_flight")));
  rates.add(std::move(cells));
  list.push_back(std::move(json));
}

std::string function_table(const std::vector<KnownRun>& runs, Json& list) {
  std::vector<std::pair<pid_t, const Explanation::Function*>> functions;
  for (const KnownRun& run : runs) {
    for (const Explanation::Function& function : run.explanation.functions)
      functions.emplace_back(run.id.pid, &function);
  }
  std::ranges::stable_sort(functions, std::greater(),
                           [](const auto& item) { return item.second->compile_time; });
  functions.resize(std::min(functions.size(), kFunctionsShown));

  Table table("rlrrrrl", {"PID", "FUNCTION", "COMPILES", "TIME", "LOADS", "SIZE", "LATEST MISS"});
  for (const auto& [pid, function] : functions) {
    const std::string reason = function->misses.empty() ? "" : function->misses.back().reason;
    table.add({std::to_string(pid), abridged(function->name, kWidestFunction),
               format_count(function->compiles), format_duration(function->compile_time),
               format_count(function->loads), format_size({function->bytes}),
               function->compiles_in_flight > 0 ? "compiling now" : reason});
    list.push_back({{"pid", pid},
                    {"name", function->name},
                    {"variants", function->variants},
                    {"compiles_in_flight", function->compiles_in_flight},
                    {"compiles", function->compiles},
                    {"compile_ms", in_milliseconds(function->compile_time)},
                    {"loads", function->loads},
                    {"latest_reason", reason}});
  }
  return table.text();
}

/// Replaces the `earlier` view's runs with its own.
Report view(const Settings& settings, std::vector<KnownRun>& earlier) {
  auto store = open_store(settings);
  std::vector<KnownRun> runs = live_runs(store);
  const store::DiskTotals disk = ask(store, store::GetTotals());
  Report report{
      .json = {{"processes", Json::array()}, {"functions", Json::array()}},
      .text = fmt::format("{}: {}, {} on disk\n\n", printable(settings.directory().native()),
                          count_entries(disk.entries), format_size(disk.disk_bytes))};
  if (runs.empty()) {
    report.text +=
        disk.entries == 0 ? getting_started(settings) : "No program is using this cache now.\n";
    return report;
  }
  Table sizes("rlrlrrl", {"PID", "PROGRAM", "CACHE", "", "LIMIT", "RESIDENT", "POLICY"});
  Table rates("rrrrrrrr",
              {"PID", "CALLS", "MEMORY", "BUNDLE", "DISK", "REMOTE", "COMPILED", "COMPILING NOW"});
  for (const KnownRun& run : runs)
    add_process(run, earlier, sizes, rates, report.json["processes"]);
  report.text += fmt::format("{}\n{}\n{}", sizes.text(), rates.text(),
                             function_table(runs, report.json["functions"]));
  earlier = std::move(runs);
  return report;
}

Report top(const Settings& settings, const TopOptions& options, bool as_json) {
  std::vector<KnownRun> earlier;
  Report report = view(settings, earlier);
  if (options.once || as_json || isatty(STDOUT_FILENO) == 0) return report;
  Screen screen;
  for (;; report = view(settings, earlier)) {
    Screen::show("q quits. Calls are those since the last view.\n" + report.text);
    if (!screen.wait(options.interval)) return {};
  }
}

}  // namespace

Action define_top(CLI::App& command) {
  const auto options = std::make_shared<TopOptions>();
  command.add_flag("--once", options->once,
                   "Print one view and end, as it does if the output is no terminal");
  add_seconds_option(command, "--interval", options->interval, "Between views; the default is 1");
  return [options, &command](const Settings& settings) {
    return top(settings, *options, wants_json(command));
  };
}

}  // namespace jitkeep::cachectl
