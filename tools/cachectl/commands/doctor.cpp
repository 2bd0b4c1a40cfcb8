#include <memory>

#include "analysis/diagnosis.h"
#include "cachectl/check_installation.h"
#include "cachectl/output/table.h"
#include "cachectl/watch.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

struct DoctorOptions {
  std::optional<pid_t> pid;
  Duration time = std::chrono::seconds(10);
};

/// Also puts them into `json`.
std::string table_of_parts(const Observation& seen, Json& json) {
  Table table("lrrr", {"", "AT FIRST", "AT LAST", "CHANGE"});
  const auto add = [&](const char* key, const char* title, bool is_shown, const auto& part) {
    const ByteCount first = std::invoke(part, seen.readings.front());
    const ByteCount last = std::invoke(part, seen.readings.back());
    json[key] = {{"first", first.value}, {"last", last.value}};
    const std::string change =
        last > first ? "+" + format_size(last - first) : "-" + format_size(first - last);
    if (is_shown)
      table.add({title, format_size(first), format_size(last), first == last ? "" : change});
  };
  const bool reports = seen.readings.back().limit.has_value();
  add("own", "its own memory", true, &Reading::own);
  add("cache", "  cached code and objects", seen.links_jitkeep, &Reading::cache);
  add("arrays", "  arrays that jitkeep allocated", reports, &Reading::arrays);
  add("allocator_free", "  held free by the allocator", reports, &Reading::held_free);
  add("rest", "  the rest", seen.links_jitkeep, &Reading::rest);
  add("files", "pages of files", true, &Reading::files);
  add("helpers", "helper processes", reports, &Reading::helpers);
  add("device", "on GPUs", reports,
      [](const Reading& reading) { return reading.device_code + reading.device_arrays; });
  return table.text();
}

Report examine(const Settings& settings, pid_t pid, Duration time) {
  const Observation seen = watch_process(settings, pid, time);
  const Reading& last = seen.readings.back();
  Diagnosis diagnosis = diagnose(seen.readings, seen.frameworks);
  if (!last.limit) {
    diagnosis.evidence.emplace_back(
        seen.links_jitkeep
            ? "It has jitkeep, but does not report to this directory, so only its pages of code "
              "count as cache."
            : "It does not seem to use jitkeep. Any cache of its own counts as the rest.");
  }
  if (seen.has_ended) diagnosis.evidence.emplace_back("It ended during the watch.");

  Json json{{"verdict", name_of(diagnosis.verdict)},
            {"summary", diagnosis.summary},
            {"seen_enough", diagnosis.doubt.empty()},
            {"doubt", diagnosis.doubt},
            {"growth_bytes", diagnosis.growth.value},
            {"leak_bytes_per_second", diagnosis.rate.value},
            {"memory_limit", last.limit ? limit_as_json(last.limit->value) : Json()},
            {"evidence", diagnosis.evidence},
            {"advice", diagnosis.advice},
            {"pid", pid},
            {"program", seen.program},
            {"uses_jitkeep", seen.links_jitkeep},
            {"framework", diagnosis.framework.empty() ? Json() : Json(diagnosis.framework)},
            {"seconds", last.seconds},
            {"readings", seen.readings.size()}};
  std::string text =
      fmt::format("{} (pid {}), watched for {:.1f} s\n\n{}\n{}: {}\n", printable(seen.program), pid,
                  last.seconds, table_of_parts(seen, json["memory"]),
                  bold(fmt::format("Verdict: {}", name_of(diagnosis.verdict))), diagnosis.summary);
  for (const std::string& line : diagnosis.evidence) text += "  " + line + "\n";
  if (!diagnosis.doubt.empty())
    text += fmt::format("This is too little to be sure: {}. Raise --seconds.\n", diagnosis.doubt);
  return {.json = json,
          .text = text + "Next: " + diagnosis.advice + "\n",
          .found_problem = diagnosis.verdict == Verdict::leak};
}

}  // namespace

Action define_doctor(CLI::App& command) {
  const auto options = std::make_shared<DoctorOptions>();
  CLI::Option* const pid = add_pid_option(
      command, options->pid, "The process to watch. Without it, the installation is checked");
  add_seconds_option(command, "--seconds", options->time, "How long to watch; the default is 10")
      ->needs(pid);
  return [options](const Settings& settings) {
    return options->pid ? examine(settings, *options->pid, options->time)
                        : check_installation(settings);
  };
}

}  // namespace jitkeep::cachectl
