#include "command.h"

#include <fmt/format.h>

#include <cstdio>
#include <fstream>

#include "support/fail.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {

bool wants_json(const CLI::App& command) {
  return command.count("--json") + command.get_parent()->count("--json") > 0;
}

void refuse_value(std::string_view option, std::string_view text, std::string_view advice) {
  throw CLI::ValidationError(fmt::format("{} cannot be \"{}\"; write it {}", option, text, advice));
}

CLI::Option* add_seconds_option(CLI::App& command, const char* name, Duration& time,
                                const char* meaning) {
  const auto read = [name, &time](const std::string& text) {
    time = parse_duration(unquoted(text)).value_or(Duration());
    if (time <= Duration() || time > std::chrono::days(7))
      refuse_value(name, text, "like 10, 0.5 or 5min");
  };
  return command.add_option_function<std::string>(name, read, meaning)->type_name("SECONDS");
}

CLI::Option* add_pid_option(CLI::App& command, std::optional<pid_t>& pid, const char* meaning) {
  return add_number_option(command, "--pid", pid, 1, meaning)->type_name("PID");
}

CLI::Option* add_repeatable_option(CLI::App& command, const char* name,
                                   std::vector<std::string>& values, const char* type,
                                   const char* meaning) {
  return command.add_option(name, values, meaning)->type_name(type)->allow_extra_args(false);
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

void check_overwrite(const std::filesystem::path& file, std::string_view kind, ByteView start) {
  if (!exists(file)) return;
  std::string found(start.size(), '\0');
  if (is_regular_file(file) &&
      (is_empty(file) ||
       (std::ifstream(file).read(found.data(), std::ssize(found)) && found == start)))
    return;
  fail(ErrorCode::invalid_argument, "{} exists and is not a {}; name another file", file.native(),
       kind);
}

}  // namespace jitkeep::cachectl
