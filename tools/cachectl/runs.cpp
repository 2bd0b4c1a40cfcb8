#include "runs.h"

#include <algorithm>

#include "cache/diagnostics/advice.h"
#include "store_access.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::cachectl {
namespace {

Explanation explanation_in(ByteView journal) {
  try {
    return explain(unseal_record<Journal>(journal));
  } catch (const Error&) {
    return {};  // It is of another version of jitkeep.
  }
}

}  // namespace

std::string KnownRun::title() const {
  const Duration last_seen = snapshots.empty() ? id.started : snapshots.back().at;
  return fmt::format("{} (pid {}), {}", printable(id.program), id.pid,
                     !is_live   ? "ended " + format_age(last_seen)
                     : answered ? "running"
                                : "not answering");
}

Json KnownRun::identity() const {
  return {{"pid", id.pid},
          {"program", id.program},
          {"started", in_seconds(id.started)},
          {"live", is_live}};
}

std::vector<KnownRun> known_runs(std::optional<store::Connection>& store) {
  const std::vector<store::LiveProcess> live = ask(store, store::SendCommand());
  std::vector<KnownRun> runs;
  for (const store::Run& run : ask(store, store::GetRuns())) {
    const auto process = std::ranges::find(live, run.id, &store::LiveProcess::identity);
    runs.push_back({run, process != live.end() && process->status, explanation_in(run.journal)});
  }
  return runs;
}

std::vector<KnownRun> live_runs(std::optional<store::Connection>& store) {
  std::vector<KnownRun> runs = known_runs(store);
  std::erase_if(runs, [](const KnownRun& run) { return !run.is_live; });
  return runs;
}

void RunFilter::add_options(CLI::App& command) {
  add_pid_option(command, pid_, "Only this process, live or ended");
  add_number_option(command, "--runs", most_, 1,
                    "How many of the latest runs of programs; the default is 3");
}

std::vector<KnownRun> RunFilter::from(std::vector<KnownRun> runs) const {
  std::erase_if(runs, [&](const KnownRun& run) {
    return run.explanation.functions.empty() || (pid_ && run.id.pid != pid_);
  });
  if (pid_ && runs.empty()) {
    fail(ErrorCode::invalid_argument,
         "there is no record of process {} here; is this its cache directory?", *pid_);
  }
  std::ranges::stable_sort(runs, {}, &KnownRun::is_live);
  runs.erase(runs.begin(), runs.end() - static_cast<std::ptrdiff_t>(std::min(most_, runs.size())));
  return runs;
}

std::string getting_started(const Settings& settings) {
  return fmt::format(R"(No program has used the cache in {} yet, or it was cleared.
Run one that links jitkeep, or a Python program by cachectl run, with the same JITKEEP_DIR. Then:
  cachectl top               watch it
  cachectl explain           why does it recompile?
  cachectl doctor --pid PID  why is its memory growing?
To check the installation first, run cachectl doctor.
)",
                     printable(settings.directory().native()));
}

}  // namespace jitkeep::cachectl
