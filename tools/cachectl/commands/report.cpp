#include <fmt/chrono.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <ranges>

#include "analysis/read_log.h"
#include "analysis/simulation.h"
#include "cachectl/output/plot.h"
#include "cachectl/output/progress_bar.h"
#include "cachectl/output/table.h"
#include "cachectl/runs.h"
#include "cachectl/store_access.h"
#include "policies/built_in.h"
#include "support/fail.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

constexpr std::size_t kCostliestShown = 8;
constexpr int kNotableShareOfTime = 10;  ///< A tenth.

struct ReportOptions {
  std::string file = "jitkeep-report.html";
  std::optional<std::string> log;
  RunFilter runs;
};

double number(std::uint64_t value) { return static_cast<double>(value); }

std::string bytes_label(double bytes) {
  return format_size({static_cast<std::uint64_t>(std::min(bytes, 1e18))});
}
std::string seconds_label(double seconds) {
  return format_duration(
      std::chrono::round<Duration>(std::chrono::duration<double>(std::min(seconds, 1e9))));
}

constexpr Axis kBytesAxis{.format = bytes_label, .is_binary = true};
constexpr Axis kTimeAxis{.format = seconds_label};

Line over_time(const KnownRun& run, std::string name, ByteCount store::Snapshot::* size) {
  Line line{std::move(name)};
  for (const store::Snapshot& snapshot : run.snapshots)
    line.points.emplace_back(in_seconds(snapshot.at - run.id.started),
                             number((snapshot.*size).value));
  return line;
}

std::string memory_plots(const KnownRun& run) {
  const Line cache = over_time(run, "cache", &store::Snapshot::cache);
  Line limit = over_time(run, fmt::format("limit ({})", format_size({run.value("memory_limit")})),
                         &store::Snapshot::limit);
  limit.is_bound = true;
  const Line resident = over_time(run, "resident", &store::Snapshot::resident);
  return line_plot("Memory over time, against the limit", kTimeAxis, kBytesAxis,
                   std::array{cache, limit}) +
         line_plot("The whole process, without its helpers", kTimeAxis, kBytesAxis,
                   std::array{cache, resident});
}

std::string hits_plot(const KnownRun& run) {
  std::vector<Bar> bars;
  bars.reserve(kCallCounters.size());
  for (const auto& [tier, counter] : kCallCounters)
    bars.push_back({tier, number(run.value(counter)), format_count(run.value(counter))});
  return bar_plot("Hits by tier", bars);
}

std::string verdict_on(const KnownRun& run) {
  Explanation::Tally reloads;
  for (const Explanation::Function& function : run.explanation.functions) {
    for (const Explanation::Tally& tally : function.causes) {
      if (!was_pushed_out(tally.cause)) continue;
      reloads.misses += tally.misses;
      reloads.time += tally.time;
      reloads.advice = tally.advice;
    }
  }
  const store::Snapshot last = run.snapshots.empty() ? store::Snapshot() : run.snapshots.back();
  if (reloads.misses > 0 && reloads.time > (last.at - run.id.started) / kNotableShareOfTime) {
    return fmt::format("The limit is too low: {} took {} to get evicted code again. {}",
                       counted(reloads.misses, "miss", "misses"), format_duration(reloads.time),
                       reloads.advice);
  }
  if (run.value("evictions") > 0)
    return "The limit bounded the cache, and evicted code was seldom needed again.";
  return "All the code fitted under the limit.";
}

std::string summary_of(const KnownRun& run) {
  const auto time = [&](std::string_view counter) {
    return format_duration(Duration(run.value(counter)));
  };
  return fmt::format(
      "<p><b>Verdict:</b> {}</p>\n<p>Time saved: {}. It made {} in {}. The cache's peak was "
      "{}.</p>\n",
      html_escaped(verdict_on(run)), time("saved_ns"), counted(run.value("compiles"), "compile"),
      time("compile_ns"), format_size({run.value("peak_memory_bytes")}));
}

std::string section_of(const KnownRun& run) {
  std::vector<Bar> costliest;
  std::vector<std::vector<std::string>> rows{
      {"function", "misses", "time", "latest reason", "advice"}};
  for (const Explanation::Function& function :
       run.explanation.functions | std::views::take(kCostliestShown)) {
    costliest.push_back({function.name, in_seconds(function.compile_time),
                         fmt::format("{} for {}", format_duration(function.compile_time),
                                     counted(function.compiles, "compile"))});
    for (const Explanation::Tally& tally : function.causes)
      rows.push_back({function.name, format_count(tally.misses), format_duration(tally.time),
                      tally.latest_reason, tally.advice});
  }
  return fmt::format("<h2>{}</h2>\n{}<div class=\"plots\">{}{}{}</div>\n{}",
                     html_escaped(run.title()), summary_of(run), memory_plots(run), hits_plot(run),
                     bar_plot("The costliest functions", costliest), html_table("lrrll", rows));
}

std::string policy_section(const std::string& log) {
  const std::vector<Access> accesses = read_access_log(log);
  ProgressBar progress("Replaying");
  const Simulation simulation(accesses, built_in_policies(), limits_for(WorkingSet(accesses)),
                              std::bind_front(&ProgressBar::show, &progress));
  std::vector<Line> times;
  times.reserve(simulation.policies.size());
  for (const Policy& policy : simulation.policies) times.push_back({policy.name()});
  std::vector<Line> misses = times;
  times.push_back({.name = "lower bound", .is_bound = true});
  for (const auto& [limit, lower_bound, replays] : simulation.rows) {
    for (std::size_t i = 0; i < replays.size(); ++i) {
      times[i].points.emplace_back(number(limit.value), in_seconds(replays[i].cost));
      misses[i].points.emplace_back(number(limit.value), number(replays[i].misses));
    }
    times.back().points.emplace_back(number(limit.value), in_seconds(lower_bound));
  }
  constexpr Axis kLimits{.format = bytes_label, .is_binary = true, .is_logarithmic = true};
  constexpr Axis kCounts{.format = [](double count) { return fmt::format("{:g}", count); }};
  return fmt::format("<h2>Policies, replayed on {}</h2>\n<div class=\"plots\">{}{}</div>\n",
                     html_escaped(log),
                     line_plot("Time of the misses, by limit", kLimits, kTimeAxis, times),
                     line_plot("Misses, by limit", kLimits, kCounts, misses));
}

Report write_report(const Settings& settings, const ReportOptions& options) {
  if (std::filesystem::is_regular_file(options.file))
    check_overwrite(options.file, "report", kStartOfPage);
  auto store = open_store(settings);
  const std::vector<KnownRun> runs = options.runs.from(known_runs(store));
  const store::DiskTotals disk = ask(store, store::GetTotals());

  std::string body =
      fmt::format("<p>{} had {} in {} on {:%Y-%m-%d at %H:%M} UTC.</p>\n",
                  html_escaped(settings.directory().native()), count_entries(disk.entries),
                  format_size(disk.disk_bytes), fmt::gmtime(std::time(nullptr)));
  if (runs.empty()) body += "<p>No run of a program is on record.</p>\n";
  for (const KnownRun& run : std::views::reverse(runs)) body += section_of(run);
  if (options.log) body += policy_section(*options.log);

  std::ofstream file(options.file);
  if (!(file << html_page("jitkeep report", body)).flush()) fail_errno("write", options.file);
  return {.json = {{"file", options.file}, {"runs", runs.size()}},
          .text = fmt::format("Wrote {}, on {}\n", printable(options.file),
                              counted(runs.size(), "run"))};
}

}  // namespace

Action define_report(CLI::App& command) {
  const auto options = std::make_shared<ReportOptions>();
  command.add_option("FILE,-o,--output", options->file,
                     "The page to write; the default is jitkeep-report.html");
  command
      .add_option("--log", options->log, "An access log from JITKEEP_RECORD, for the policy curves")
      ->type_name("LOG");
  options->runs.add_options(command);
  return [options](const Settings& settings) { return write_report(settings, *options); };
}

}  // namespace jitkeep::cachectl
