#include "cache/settings/settings.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>

#include "cache/settings/locations.h"
#include "support/fail.h"
#include "support/system/cpu.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

using Source = Setting::Source;

constexpr std::string_view kPrefix = "JITKEEP_";
constexpr std::string_view kDiskLimit = "JITKEEP_DISK_LIMIT";

/// Any real number of megabytes is less.
constexpr std::uint64_t kSmallestBareSize = 100'000;

std::vector<std::string_view> setting_names() {
  std::vector<std::string_view> names;
  for (const Setting& setting : settings_table()) names.push_back(setting.name);
  return names;
}

/// Zero is always meant.
void check_floor(const Setting& setting, const Config& config) {
  const std::optional<SettingValue> value = setting.get(config);
  const ByteCount* const size = value ? std::get_if<ByteCount>(&*value) : nullptr;
  const ByteCount floor = setting.name == kDiskLimit ? kSmallestDiskLimit : kSmallestMemoryLimit;
  if (size == nullptr || *size == ByteCount{} || *size >= floor) return;
  fail(ErrorCode::bad_config,
       "{} cannot be as small as {}; if a unit is missing, add it, else give at least {}, or 0",
       setting.name, counted(size->value, "byte"), format_size(floor));
}

void parse_into(Config& config, const Setting& setting, std::string_view text) {
  if (!setting.parse(text, config)) {
    fail(ErrorCode::bad_config, "{} cannot be \"{}\"; write it like {}", setting.name,
         printable(text), setting.examples);
  }
  if (std::holds_alternative<ByteCount>(*setting.get(config)) &&
      lacks_unit(text, kSmallestBareSize)) {
    fail(
        ErrorCode::bad_config,
        "{0} cannot be \"{1}\", which is bytes and too small to be meant; add a unit, as in {1}MiB",
        setting.name, printable(text));
  }
  check_floor(setting, config);
}

Source resolve(const Setting& setting, Config& config) {
  check_floor(setting, config);
  if (setting.get(config)) return Source::program;
  const char* const variable = secure_getenv(std::string(setting.name).c_str());
  const std::string_view text = unquoted(variable != nullptr ? variable : "");
  if (!text.empty()) {
    parse_into(config, setting, text);
    return Source::environment;
  }
  if (setting.set_default != nullptr) return setting.set_default(config);
  parse_into(config, setting, setting.default_text == "none" ? "" : setting.default_text);
  return Source::built_in;
}

void check_percent(const Config& given) {
  if (const double percent = given.device_limit_percent.value_or(0);
      std::isnan(percent) || percent < 0 || percent > 100)
    fail(ErrorCode::bad_config, "Config::device_limit_percent must be from 0 to 100");
}

void check_fields(const Config& given) {
  check_percent(given);
  if (given.compile_jobs == 0U) fail(ErrorCode::bad_config, "Config::compile_jobs cannot be 0");
  if (given.threads == 0U) fail(ErrorCode::bad_config, "Config::threads cannot be 0");
  for (const auto& [name, time] : {std::pair("compile_timeout", given.compile_timeout),
                                   {"remote_timeout", given.remote_timeout},
                                   {"remote_ttl", given.remote_ttl}}) {
    if (time && *time <= Duration())
      fail(ErrorCode::bad_config, "Config::{} must be above zero", name);
  }
  if (given.directory && given.directory->empty()) {
    fail(ErrorCode::bad_config, "Config::directory is empty; set disk_limit to 0 for no disk tier");
  }
}

/// Gives `off`, `~` and the like their meaning, whether the program or the environment wrote them.
void resolve_paths(Config& config) {
  for (const auto& [variable, file] : {std::pair("JITKEEP_RECORD", &*config.record),
                                       {"JITKEEP_TIMELINE", &*config.timeline},
                                       {"JITKEEP_REMOTE_CA", &*config.remote_ca},
                                       {"JITKEEP_REMOTE_CERT", &*config.remote_certificate},
                                       {"JITKEEP_REMOTE_KEY", &*config.remote_key}}) {
    *file = path_of_setting(variable, *file);
  }
  for (const auto& [variable, folder] : {std::pair("JITKEEP_HELPER_DIR", &*config.helper_directory),
                                         {"JITKEEP_CUDA_DIR", &*config.cuda_directory}}) {
    if (means_off(folder->native()))
      fail(ErrorCode::bad_config, "{} cannot be off; name a folder, or leave it unset", variable);
    *folder = path_of_setting(variable, *folder);
  }
  for (std::filesystem::path& bundle : *config.bundles)
    bundle = path_of_setting("JITKEEP_BUNDLES", bundle);
  std::erase(*config.bundles, "");
  for (std::string* const text : {&*config.remote, &*config.remote_secret}) {
    if (means_off(*text)) text->clear();
  }
}

remote::ConnectionOptions connection_options(const Config& config) {
  const remote::ConnectionOptions options{
      .address = remote::Address::parse(*config.remote),
      .tls = {*config.remote_ca, *config.remote_certificate, *config.remote_key},
      .timeout = *config.remote_timeout};
  // Or the password would go in the clear, while the user thinks that it does not.
  if (!options.address.uses_tls && !(options.tls.ca.empty() && options.tls.certificate.empty())) {
    fail(ErrorCode::bad_config,
         "JITKEEP_REMOTE_CA and JITKEEP_REMOTE_CERT are for TLS; start JITKEEP_REMOTE with "
         "rediss://");
  }
  if (options.tls.certificate.empty() && !options.tls.key.empty())
    fail(ErrorCode::bad_config, "JITKEEP_REMOTE_KEY needs JITKEEP_REMOTE_CERT");
  return options;
}

std::string runnable_target(std::string_view given) {
  const std::string_view best = runnable_cpu_targets().back().name;
  std::string name = lowercase(given);
  std::ranges::replace(name, '_', '-');
  if (name == "native") return std::string(best);
  if (std::ranges::count(runnable_cpu_targets(), name, &CpuTarget::name) > 0) return name;
  const bool is_level = std::ranges::count(cpu_targets(), name, &CpuTarget::name) > 0;
  fail(ErrorCode::bad_config,
       "JITKEEP_TARGET cannot be \"{}\"{}; write native, or a level from {} to {}",
       printable(given), is_level ? " on this processor" : "", cpu_targets().front().name, best);
}

}  // namespace

Settings::Settings(Config given) : config_(std::move(given)) {
  check_fields(config_);
  for (const Setting& setting : settings_table()) {
    sources_.push_back(resolve(setting, config_));
    if (setting.name != "JITKEEP_DIR") continue;
    // At once, as the disk limit depends on it.
    if (means_off(directory().native())) config_.disk_limit = 0;
    config_.directory = path_of_setting(setting.name, directory());
  }
  resolve_paths(config_);
  for (auto* const time :
       {&config_.compile_timeout, &config_.remote_timeout, &config_.remote_ttl}) {
    *time = std::min(**time, kForever);
  }
  config_.target = runnable_target(*config_.target);
  if (config_.remote->empty()) return;
  remote_ = connection_options(config_);
  if (remote_secret().empty()) {
    fail(
        ErrorCode::bad_config,
        "JITKEEP_REMOTE needs JITKEEP_REMOTE_SECRET, which signs its entries; give the whole fleet "
        "the same long random text, such as from `openssl rand -hex 32`");
  }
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
  check_percent(changes);
  if (changes.parallel_for)
    fail(ErrorCode::bad_config, "Config::parallel_for can be given only to a new Runtime");
  for (const Setting& setting : settings_table()) {
    check_floor(setting, changes);
    if (setting.changeable || !setting.get(changes)) continue;
    fail(ErrorCode::bad_config,
         "{} cannot change while a runtime runs; only limits, the policy and on_compile can",
         setting.name);
  }
}

bool is_tunable(const Setting& setting) { return setting.changeable && setting.name != kDiskLimit; }

Config Settings::parse_changes(std::span<const Field> assignments, bool from_outside) const {
  Config changes{.directory = directory()};  // A disk limit in percent is of its filesystem.
  for (const Field& assignment : assignments) {
    const auto setting = std::ranges::find(settings_table(), assignment.name, &Setting::name);
    if (setting == settings_table().end()) {
      fail(ErrorCode::bad_config, "{} is not a setting; the nearest is {}",
           printable(assignment.name), nearest(assignment.name, setting_names()));
    }
    if (from_outside ? !is_tunable(*setting) : !setting->changeable) {
      fail(ErrorCode::bad_config, "{} cannot be set in a live process{}", setting->name,
           setting->changeable ? " from outside; start a program with it, or use prune" : "");
    }
    parse_into(changes, *setting, unquoted(assignment.value));
  }
  changes.directory.reset();
  return changes;
}

std::vector<std::string> unknown_variable_warnings() {
  std::vector<std::string_view> known = setting_names();
  known.emplace_back(kAdaptersVariable);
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
    case Source::program: return "option";
    case Source::environment: return "environment";
    case Source::directory: return "directory";
    case Source::built_in: break;
  }
  return "default";
}

}  // namespace jitkeep
