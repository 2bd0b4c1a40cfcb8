// Streams ever-changing shapes through one function: first under a small memory limit, then in a
// second process with none.
#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <cstdlib>
#include <optional>

#include "fresh_process.h"
#include "report.h"
#include "support/files/temporary_directory.h"
#include "support/text/text.h"

namespace jitkeep::demo {
namespace {

bool is_set(const char* variable) {
  const char* const value = secure_getenv(variable);
  return value != nullptr && !unquoted(value).empty();
}

void set(const char* variable, const std::string& value) {
  setenv(variable, value.c_str(), /*replace=*/1);  // NOLINT(concurrency-mt-unsafe): one thread.
}

Comparison compare(Lengths lengths) {
  std::optional<TemporaryDirectory> cache;
  if (!is_set("JITKEEP_DIR")) set("JITKEEP_DIR", cache.emplace().path());
  if (!is_set("JITKEEP_MEMORY_LIMIT")) set("JITKEEP_MEMORY_LIMIT", "1MiB");
  // Else two kernels would serve all shapes, and the limit would have nothing to do.
  if (!is_set("JITKEEP_AUTO_DYNAMIC")) set("JITKEEP_AUTO_DYNAMIC", "off");

  fmt::print(stderr, "Serving {} under a memory limit, which may cause warnings:\n",
             describe(lengths));
  const Outcome limited = serve_in_fresh_process(lengths);

  set("JITKEEP_MEMORY_LIMIT", "unlimited");
  set("JITKEEP_MEMORY_SOFT_LIMIT", "unlimited");
  set("JITKEEP_MAX_ENTRIES", "unlimited");
  set("JITKEEP_RECORD", "");
  fmt::print(stderr, "The same again in a second process, with no limit:\n");
  const Outcome unlimited = serve_in_fresh_process(lengths);
  return {.lengths = std::move(lengths), .limited = limited, .unlimited = unlimited};
}

int run(int argc, char** argv) {
  CLI::App app(
      "Streams varying shapes through one jitted function, with and without a memory limit.",
      "jitkeep-demo");
  app.footer(
      "It obeys the JITKEEP_ variables. Unless they say otherwise, the limit is 1MiB, the\n"
      "cache directory is a temporary one, and JITKEEP_AUTO_DYNAMIC is off.");
  std::string shapes;
  std::string column;
  CLI::Option* const from_file =
      app.add_option("--shapes", shapes, "Read the lengths from a CSV file")->type_name("FILE");
  app.add_option("--column", column, "Its column; by default ContextTokens, length or n")
      ->type_name("NAME")
      ->needs(from_file);
  const CLI::Option* const as_json = app.add_flag("--json")->description("Print JSON");
  const CLI::Option* const as_child = app.add_flag(kChildFlag)->group("");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (*as_child) {
    serve_for_parent();
    return 0;
  }

  const Comparison runs = compare(*from_file ? read_lengths(shapes, column) : synthetic_lengths());
  fmt::print("{}", *as_json ? to_json(runs) : to_text(runs));
  return runs.limited.wrong_results + runs.unlimited.wrong_results == 0 ? 0 : 1;
}

}  // namespace
}  // namespace jitkeep::demo

int main(int argc, char** argv) {
  try {
    return jitkeep::demo::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "jitkeep-demo: %s\n", error.what());
    return 1;
  }
}
