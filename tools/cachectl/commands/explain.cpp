#include <memory>

#include "cachectl/output/table.h"
#include "cachectl/runs.h"
#include "cachectl/selection.h"
#include "cachectl/store_access.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::cachectl {
namespace {

struct ExplainOptions {
  std::string function;
  RunFilter runs;
  std::size_t misses = 10;
};

Json function_as_json(const Explanation::Function& function) {
  Json json{{"name", function.name},
            {"variants", function.variants},
            {"bytes", function.bytes},
            {"traces", function.traces},
            {"compiles", function.compiles},
            {"failed_compiles", function.failed_compiles},
            {"compiles_in_flight", function.compiles_in_flight},
            {"loads", function.loads},
            {"compile_ms", in_milliseconds(function.compile_time)},
            {"causes", Json::array()},
            {"misses", Json::array()}};
  for (const Explanation::Tally& tally : function.causes) {
    json["causes"].push_back({{"cause", name_of(tally.cause)},
                              {"misses", tally.misses},
                              {"ms", in_milliseconds(tally.time)},
                              {"latest_reason", tally.latest_reason},
                              {"advice", tally.advice}});
  }
  for (const Explanation::Miss& miss : function.misses) {
    json["misses"].push_back({{"at", in_seconds(miss.at.time_since_epoch())},
                              {"signature", miss.signature},
                              {"cause", name_of(miss.cause)},
                              {"reason", miss.reason},
                              {"origin", name_of(miss.origin)},
                              {"failed", miss.failed},
                              {"ms", in_milliseconds(miss.time)}});
  }
  return json;
}

/// By its name or a pattern, or else by the first digits of one of its entries' digests.
void keep_function(std::vector<KnownRun>& runs, const std::string& wanted,
                   std::optional<store::Connection>& store) {
  std::vector<std::string_view> known;
  for (const KnownRun& run : runs) {
    for (const Explanation::Function& function : run.explanation.functions)
      known.push_back(function.name);
  }
  std::string pattern = wanted;
  const auto matches = [&](std::string_view name) { return name_matches(name, pattern); };
  if (known.empty()) return;
  if (std::ranges::none_of(known, matches) && digest_problem(wanted).empty())
    pattern = variants_named(store, wanted).front().label.key.function;
  if (std::ranges::none_of(known, matches)) {
    fail(ErrorCode::invalid_argument, "no run on record has a function {}; the nearest is {}",
         pattern, nearest(pattern, known));
  }
  for (KnownRun& run : runs)
    std::erase_if(run.explanation.functions,
                  [&](const auto& function) { return !matches(function.name); });
}

Report explain_runs(const Settings& settings, const ExplainOptions& options) {
  auto store = open_store(settings);
  std::vector<KnownRun> all = known_runs(store);
  if (!options.function.empty()) keep_function(all, options.function, store);
  const std::size_t on_record = std::ranges::count_if(
      all, [](const KnownRun& run) { return !run.explanation.functions.empty(); });
  const std::vector<KnownRun> runs = options.runs.from(std::move(all));

  Report report{.json = {{"runs", Json::array()}},
                .text = runs.empty() ? getting_started(settings) : ""};
  if (runs.size() < on_record) {
    report.text = fmt::format("{} of the {} runs on record; --runs and --pid choose others.\n",
                              runs.size(), on_record);
  }
  for (const KnownRun& run : runs) {
    Json json = run.identity();
    for (const Explanation::Function& function : run.explanation.functions)
      json["functions"].push_back(function_as_json(function));
    report.json["runs"].push_back(std::move(json));
    report.text += fmt::format("{}{}\n\n{}", report.text.empty() ? "" : "\n", bold(run.title()),
                               run.explanation.text(options.misses));
  }
  return report;
}

}  // namespace

Action define_explain(CLI::App& command) {
  const auto options = std::make_shared<ExplainOptions>();
  command.add_option(
      "FUNCTION", options->function,
      "Only this one: a name, which may have * and ?, or the first digits of a digest");
  options->runs.add_options(command);
  add_number_option(command, "--misses", options->misses, 0,
                    "How many of each function's latest to list; the default is 10");
  return [options](const Settings& settings) { return explain_runs(settings, *options); };
}

}  // namespace jitkeep::cachectl
