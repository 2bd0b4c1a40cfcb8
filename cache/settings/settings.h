// The one table of settings. It drives parsing, `cachectl config` and docs/configuration.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <jitkeep/config.h>

#include "cache/disk/directory.h"
#include "cache/key.h"
#include "cache/remote/address.h"
#include "support/bytes.h"
#include "support/log.h"
#include "support/time.h"

namespace jitkeep {

using SettingValue = std::variant<ByteCount, std::uint64_t, Duration, std::string>;

struct Setting {
  enum class Source : std::uint8_t { program, environment, directory, built_in };

  std::string_view name;
  std::string_view meaning;
  std::string_view default_text;
  std::string_view examples;

  /// Sets the field. False for text that it cannot read.
  bool (*parse)(std::string_view text, Config& config) = nullptr;
  /// Sets the field, and may use those of earlier rows. Without one, `default_text` is parsed.
  Source (*set_default)(Config& config) = nullptr;
  /// For showing, and so without any secret.
  std::optional<SettingValue> (*get)(const Config& config) = nullptr;

  bool changeable = false;  ///< While the program runs.
};

std::span<const Setting> settings_table();

/// No setting of a runtime: Python reads it as it starts.
inline constexpr const char* kAdaptersVariable = "JITKEEP_ADAPTERS";

// A limit below these, but for 0, has lost its unit. No kernel would fit under the first.
inline constexpr ByteCount kSmallestMemoryLimit = 4_KiB;
inline constexpr ByteCount kSmallestDiskLimit = 1_MiB;

ByteCount default_memory_limit(ByteCount cgroup_limit);

/// Throws ErrorCode::bad_config if it sets a field that cannot change while the program runs, or
/// a limit that is too small to be meant.
void check_changeable(const Config& changes);

/// Whether `cachectl set` can give it to a process. The disk limit is the directory's instead.
bool is_tunable(const Setting& setting);

/// A Config with every field set, from the program, the environment or the defaults.
class Settings {
 public:
  /// Throws ErrorCode::bad_config, naming the variable and showing a good value.
  explicit Settings(Config given);

  /// Reads changeable variables, of which only the tunable can come from outside, or throws
  /// ErrorCode::bad_config.
  Config parse_changes(std::span<const Field> assignments, bool from_outside = false) const;

  ByteCount memory_limit() const { return {*config_.memory_limit}; }
  std::uint64_t max_entries() const { return *config_.max_entries; }
  /// Absolute; empty if it is off, or the user has no home.
  const std::filesystem::path& directory() const { return *config_.directory; }
  ByteCount disk_limit() const { return {*config_.disk_limit}; }
  unsigned compile_jobs() const { return *config_.compile_jobs; }
  unsigned threads() const { return *config_.threads; }
  const ParallelFor& parallel_for() const { return config_.parallel_for; }
  Duration compile_timeout() const { return *config_.compile_timeout; }
  const std::string& salt() const { return *config_.salt; }
  Log log() const { return Log(*config_.log_level); }
  const std::filesystem::path& helper_directory() const { return *config_.helper_directory; }
  /// Zero if it is in percent.
  ByteCount device_limit() const { return {config_.device_limit.value_or(0)}; }
  std::optional<double> device_limit_percent() const {
    return config_.device_limit ? std::nullopt : config_.device_limit_percent;
  }
  /// Absolute; empty to look in the usual places.
  const std::filesystem::path& cuda_directory() const { return *config_.cuda_directory; }
  const Policy& policy() const { return *config_.policy; }
  OnCompile on_compile() const { return *config_.on_compile; }
  bool auto_dynamic() const { return *config_.auto_dynamic; }
  bool verify() const { return *config_.verify; }
  /// Absolute; empty for no log.
  const std::filesystem::path& record() const { return *config_.record; }
  const std::filesystem::path& timeline() const { return *config_.timeline; }
  bool perf_map() const { return *config_.perf_map; }
  store::Trust trust() const {
    return *config_.trust_directory ? store::Trust::anyone : store::Trust::own_user;
  }
  /// One that this machine can run.
  const std::string& target() const { return *config_.target; }
  const std::vector<std::filesystem::path>& bundles() const { return *config_.bundles; }
  const std::optional<remote::ConnectionOptions>& remote() const { return remote_; }
  const std::string& remote_secret() const { return *config_.remote_secret; }
  bool remote_read_only() const { return *config_.remote_read_only; }
  Duration remote_ttl() const { return *config_.remote_ttl; }

  /// A limit such as "JITKEEP_DISK_LIMIT", if the program or the environment set it.
  std::optional<ByteCount> explicit_limit(std::string_view variable) const;

  /// `setting` is a row of the table.
  SettingValue value_of(const Setting& setting) const { return *setting.get(config_); }
  Setting::Source source_of(const Setting& setting) const;

 private:
  Config config_;
  std::optional<remote::ConnectionOptions> remote_;
  std::vector<Setting::Source> sources_;
};

/// One warning for each JITKEEP_ variable of the environment that is no setting.
std::vector<std::string> unknown_variable_warnings();

/// Gives those warnings, unless this process has had them.
void warn_once_of_unknown_variables(const std::function<void(std::string_view)>& warn);

std::string to_string(const SettingValue& value);
std::string_view name_of(Setting::Source source);

}  // namespace jitkeep
