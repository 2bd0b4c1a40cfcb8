#include "command.h"

#include <fmt/format.h>

#include <cstdio>

#include "support/fail.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {

bool wants_json(const CLI::App& command) {
  return command.count("--json") + command.get_parent()->count("--json") > 0;
}

CLI::Option* add_seconds_option(CLI::App& command, const std::string& name, double& seconds,
                                const char* meaning) {
  const auto read = [name, &seconds](const std::string& text) {
    const std::optional<Duration> time = parse_duration(unquoted(text));
    if (time <= Duration() || time > std::chrono::days(7))
      throw CLI::ValidationError(
          fmt::format("{} cannot be \"{}\"; write it like 10, 0.5 or 5min", name, text));
    seconds = in_seconds(*time);
  };
  return command.add_option_function<std::string>(name, read, meaning)->type_name("SECONDS");
}

void write_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size())
    fail_errno("write the output");
}

std::string json_text(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

void print_error(std::string_view message) {
  fmt::print(stderr, "cachectl: {}\n", printable_lines(message));
}

CLI::Option* add_pid_option(CLI::App& command, std::optional<pid_t>& pid, const char* meaning) {
  return command.add_option("--pid", pid, meaning)
      ->type_name("PID")
      ->check(CLI::Range(1, INT32_MAX).description(""));
}

}  // namespace jitkeep::cachectl
