#pragma once

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <functional>
#include <optional>
#include <string>

#include "cache/settings/settings.h"

namespace jitkeep::cachectl {

using Json = nlohmann::ordered_json;

/// One result in both forms. The text must already be safe for a terminal.
struct Report {
  Json json;
  std::string text;
  bool found_problem = false;
  bool is_printed = false;  ///< By the command itself, as it may be too large to hold.
};

/// Does the work, or throws an Error, or a CLI::ParseError for wrong usage.
using Action = std::function<Report(const Settings& settings)>;

/// To standard output. Throws if it cannot.
void write_output(std::string_view text);

/// All ASCII, so that names cannot steer a terminal through JSON either.
std::string json_text(const Json& json);

/// Prints a line to standard error, made safe for a terminal.
void print_error(std::string_view message);

/// Throws unless the file is absent, empty or starts as a `kind` does.
void check_overwrite(const std::filesystem::path& file, std::string_view kind, ByteView start);

/// Once the command line is parsed.
bool wants_json(const CLI::App& command);

/// Throws a usage error that says how to write it.
[[noreturn]] void refuse_value(std::string_view option, std::string_view text,
                               std::string_view advice);

/// It takes a number, or a time such as 5min.
CLI::Option* add_seconds_option(CLI::App& command, const char* name, Duration& time,
                                const char* meaning);

CLI::Option* add_number_option(CLI::App& command, const char* name, auto& number, int least,
                               const char* meaning) {
  return command.add_option(name, number, meaning)
      ->type_name("N")
      ->check(CLI::Range(least, INT32_MAX).description(""));
}

CLI::Option* add_pid_option(CLI::App& command, std::optional<pid_t>& pid, const char* meaning);

/// Each use of it takes one value.
CLI::Option* add_repeatable_option(CLI::App& command, const char* name,
                                   std::vector<std::string>& values, const char* type,
                                   const char* meaning);

/// No limit is null, which every JSON reader can hold.
inline Json limit_as_json(std::uint64_t limit) {
  return limit == kUnlimited ? Json() : Json(limit);
}

inline double in_seconds(std::chrono::duration<double> time) { return time.count(); }
inline double in_milliseconds(std::chrono::duration<double, std::milli> time) {
  return time.count();
}

// Each command declares its options, and returns what to do once they are parsed.
Action define_run(CLI::App& command);
Action define_stats(CLI::App& command);
Action define_top(CLI::App& command);
Action define_explain(CLI::App& command);
Action define_doctor(CLI::App& command);
Action define_report(CLI::App& command);
Action define_set(CLI::App& command);
Action define_trim(CLI::App& command);
Action define_list(CLI::App& command);
Action define_show(CLI::App& command);
Action define_config(CLI::App& command);
Action define_compile(CLI::App& command);
Action define_simulate(CLI::App& command);
Action define_clear(CLI::App& command);
Action define_prune(CLI::App& command);
Action define_verify(CLI::App& command);
Action define_export(CLI::App& command);
Action define_import(CLI::App& command);

}  // namespace jitkeep::cachectl
