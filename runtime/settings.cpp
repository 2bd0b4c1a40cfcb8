#include "runtime/settings.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "support/fail.h"
#include "support/file.h"
#include "support/text.h"
#include "support/units.h"

namespace jitkeep {
namespace {

using Source = Setting::Source;

constexpr std::string_view kPrefix = "JITKEEP_";

Source resolve(const Setting& setting, Config& config) {
  if (setting.get(config)) return Source::program;
  const char* const variable = secure_getenv(std::string(setting.name).c_str());
  const std::string_view text = unquoted(variable != nullptr ? variable : "");
  if (text.empty()) return setting.set_default(config);
  if (!setting.parse(text, config)) {
    fail(ErrorCode::bad_config, "{} cannot be \"{}\"; write it like {}", setting.name,
         printable(text), setting.examples);
  }
  return Source::environment;
}

void check_fields(const Config& given) {
  if (given.compile_jobs == 0U) fail(ErrorCode::bad_config, "Config::compile_jobs cannot be 0");
  if (given.compile_timeout && *given.compile_timeout <= Duration()) {
    fail(ErrorCode::bad_config, "Config::compile_timeout must be above zero");
  }
  if (given.directory && given.directory->empty()) {
    fail(ErrorCode::bad_config, "Config::directory is empty; set disk_limit to 0 for no disk tier");
  }
}

}  // namespace

Settings::Settings(Config given) : config_(std::move(given)) {
  check_fields(config_);
  for (const Setting& setting : settings_table()) sources_.push_back(resolve(setting, config_));
  for (auto* const path :
       {&config_.directory, &config_.helper_directory, &config_.cuda_directory, &config_.record}) {
    *path = anchored(**path);
  }
  config_.compile_timeout = std::min(*config_.compile_timeout, kForever);
}

std::optional<ByteCount> Settings::explicit_limit(std::string_view variable) const {
  const Setting& setting = *std::ranges::find(settings_table(), variable, &Setting::name);
  const Source source = source_of(setting);
  if (source != Source::program && source != Source::environment) return std::nullopt;
  return std::get<ByteCount>(value_of(setting));
}

Source Settings::source_of(const Setting& setting) const {
  return sources_.at(&setting - settings_table().data());
}

void check_changeable(const Config& changes) {
  for (const Setting& setting : settings_table()) {
    if (setting.changeable || !setting.get(changes)) continue;
    fail(ErrorCode::bad_config,
         "{} cannot change while a runtime runs; only limits, the policy and on_compile can",
         setting.name);
  }
}

std::vector<std::string> unknown_variable_warnings() {
  std::vector<std::string_view> known;
  for (const Setting& setting : settings_table()) known.push_back(setting.name);

  std::vector<std::string> warnings;
  for (char* const* entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::string_view name = assignment.substr(0, assignment.find('='));
    if (!name.starts_with(kPrefix) || std::ranges::count(known, name) > 0) continue;
    warnings.push_back(fmt::format("{} is not a setting and is ignored; the nearest is {}",
                                   printable(name), nearest(name, known)));
  }
  return warnings;
}

void warn_once_of_unknown_variables(const std::function<void(std::string_view)>& warn) {
  static std::atomic<bool> warned = false;
  const std::vector<std::string> warnings = unknown_variable_warnings();
  if (!warnings.empty() && !warned.exchange(true)) std::ranges::for_each(warnings, warn);
}

std::string to_string(const SettingValue& value) {
  if (const auto* size = std::get_if<ByteCount>(&value)) return format_size(*size);
  if (const auto* duration = std::get_if<Duration>(&value)) return format_duration(*duration);
  if (const auto* count = std::get_if<std::uint64_t>(&value)) return format_count(*count);
  return std::get<std::string>(value);
}

std::string_view name_of(Source source) {
  switch (source) {
    case Source::program: return "program";
    case Source::environment: return "environment";
    case Source::directory: return "directory";
    case Source::built_in: break;
  }
  return "default";
}

}  // namespace jitkeep
