#include <algorithm>
#include <array>
#include <limits>

#include "cache/disk/directory.h"
#include "cache/settings/locations.h"
#include "cache/settings/settings.h"
#include "policies/built_in.h"
#include "support/files/install_layout.h"
#include "support/log.h"
#include "support/system/machine.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

using Source = Setting::Source;

constexpr auto kOnCompileNames = std::to_array<std::string_view>({"allow", "warn", "error"});

template <class Field, class Parsed>
bool assign(std::optional<Field>& field, const std::optional<Parsed>& parsed) {
  if constexpr (std::same_as<Parsed, ByteCount>) {
    if (parsed) field = parsed->value;
  } else {
    if (parsed) field = static_cast<Field>(*parsed);
  }
  return parsed.has_value();
}

template <class Field>
Source built_in(std::optional<Field>& field, std::type_identity_t<Field> value) {
  field = std::move(value);
  return Source::built_in;
}

template <auto Field>
Source empty_by_default(Config& config) {
  return built_in(config.*Field, {});
}

template <class Shown, auto Field>
std::optional<SettingValue> get(const Config& config) {
  const auto& field = config.*Field;
  if (!field) return std::nullopt;
  if constexpr (std::same_as<decltype(*field), const LogLevel&>) {
    return std::string(name_of(*field));
  } else if constexpr (std::same_as<decltype(*field), const OnCompile&>) {
    return std::string(kOnCompileNames.at(static_cast<std::size_t>(*field)));
  } else if constexpr (std::same_as<decltype(*field), const Policy&>) {
    return field->name();
  } else if constexpr (std::same_as<decltype(*field), const bool&>) {
    return std::string(*field ? "on" : "off");
  } else {
    return Shown{*field};
  }
}

template <auto Field, auto Parse>
bool parse_with(std::string_view text, Config& config, GpuMemory /*gpu_memory*/) {
  return assign(config.*Field, Parse(text));
}

std::optional<std::string_view> parse_text(std::string_view text) { return text; }

std::optional<ByteCount> parse_memory(std::string_view text) {
  return parse_size(text, usable_memory);
}

template <auto Parse>
std::optional<Duration> parse_time(std::string_view text) {
  const std::optional<Duration> time = Parse(text);
  return time > Duration() ? time : std::nullopt;
}

std::optional<std::uint64_t> parse_positive(std::string_view text) {
  const std::optional<std::uint64_t> count = parse_count(text);
  return count > 0U && count <= std::numeric_limits<unsigned>::max() ? count : std::nullopt;
}

bool parse_device_limit(std::string_view text, Config& config, GpuMemory gpu_memory) {
  return assign(config.device_limit, parse_size(text, gpu_memory));
}

// Whoever writes `off` here wants no disk, and no limit would be remembered for everyone.
bool parse_disk_limit(std::string_view text, Config& config, GpuMemory /*gpu_memory*/) {
  if (means_off(text) && !is_one_of(text, "none")) text = "0";
  return assign(config.disk_limit,
                parse_size(text, [&] { return filesystem_size(*config.directory); }));
}

std::optional<std::vector<std::filesystem::path>> parse_paths(std::string_view text) {
  std::vector<std::filesystem::path> paths;
  for (const std::string_view path : split(text, ':')) {
    if (!trimmed(path).empty()) paths.emplace_back(trimmed(path));
  }
  return paths;
}

std::optional<SettingValue> show_bundles(const Config& config) {
  if (!config.bundles) return std::nullopt;
  std::string list;
  for (const auto& path : *config.bundles) list += (list.empty() ? "" : ":") + path.string();
  return list;
}

std::optional<SettingValue> show_remote(const Config& config) {
  if (!config.remote) return std::nullopt;
  if (config.remote->empty() || means_off(*config.remote)) return "";
  return remote::Address::parse(*config.remote).shown();
}

std::optional<SettingValue> show_secret(const Config& config) {
  if (!config.remote_secret) return std::nullopt;
  return config.remote_secret->empty() ? "" : "***";
}

std::optional<OnCompile> parse_on_compile(std::string_view text) {
  const auto* const found = std::ranges::find(kOnCompileNames, lowercase(text));
  if (found == kOnCompileNames.end()) return std::nullopt;
  return static_cast<OnCompile>(found - kOnCompileNames.begin());
}

Source default_disk_limit(Config& config) {
  const std::filesystem::path& directory = *config.directory;
  if (!directory.empty() &&
      assign(config.disk_limit, store::remembered_limit(store::store_path(directory)))) {
    return Source::directory;
  }
  return built_in(config.disk_limit, store::kDefaultDiskLimit.value);
}

constexpr auto kTable = std::to_array<Setting>({
    {.name = "JITKEEP_MEMORY_LIMIT",
     .meaning = "hard limit of the memory tier",
     .default_text = "256MiB, or 5% of the cgroup's limit if that is less",
     .examples = "512M, 3.0GiB, 25% or unlimited",
     .parse = parse_with<&Config::memory_limit, parse_memory>,
     .set_default =
         [](Config& c) {
           return built_in(c.memory_limit, default_memory_limit(cgroup_memory_limit()).value);
         },
     .get = get<ByteCount, &Config::memory_limit>,
     .changeable = true},

    {.name = "JITKEEP_MEMORY_SOFT_LIMIT",
     .meaning = "idle entries are released in the background down to this",
     .default_text = "the hard limit",
     .examples = "64M, 1GiB, 10% or 0",
     .parse = parse_with<&Config::memory_soft_limit, parse_memory>,
     .set_default = [](Config& c) { return built_in(c.memory_soft_limit, *c.memory_limit); },
     .get = get<ByteCount, &Config::memory_soft_limit>,
     .changeable = true},

    {.name = "JITKEEP_DEVICE_LIMIT",
     .meaning = "loaded GPU code, for each device",
     .default_text = "256MiB",
     .examples = "64M, 1GiB, 1% or unlimited",
     .parse = parse_device_limit,
     .set_default = [](Config& c) { return built_in(c.device_limit, (256_MiB).value); },
     .get = get<ByteCount, &Config::device_limit>,
     .changeable = true},

    {.name = "JITKEEP_MAX_ENTRIES",
     .meaning = "most entries in the memory tier",
     .default_text = "unlimited",
     .examples = "1000 or unlimited",
     .parse = parse_with<&Config::max_entries, parse_count>,
     .set_default = [](Config& c) { return built_in(c.max_entries, kUnlimited); },
     .get = get<std::uint64_t, &Config::max_entries>,
     .changeable = true},

    {.name = "JITKEEP_POLICY",
     .meaning = "who is evicted next from memory and from GPUs",
     .default_text = kDefaultPolicy,
     .examples = "lru, sieve, s3fifo, gdsf, tinylfu or adaptive",
     .parse = parse_with<&Config::policy, find_policy>,
     .set_default = [](Config& c) { return built_in(c.policy, kDefaultPolicy); },
     .get = get<std::string, &Config::policy>,
     .changeable = true},

    {.name = "JITKEEP_DIR",
     .meaning = "the cache directory",
     .default_text = "$XDG_CACHE_HOME/jitkeep, else ~/.cache/jitkeep",
     .examples = "/var/cache/jitkeep or off",
     .parse = parse_with<&Config::directory, parse_text>,
     .set_default = [](Config& c) { return built_in(c.directory, default_cache_directory()); },
     .get = get<std::string, &Config::directory>},

    {.name = "JITKEEP_DISK_LIMIT",
     .meaning = "bytes really used on disk; 0 or off for no disk tier",
     .default_text = "2GiB, or the directory's limit if that is more",
     .examples = "500MB, 10GiB, 5%, unlimited or off",
     .parse = parse_disk_limit,
     .set_default = default_disk_limit,
     .get = get<ByteCount, &Config::disk_limit>,
     .changeable = true},

    {.name = "JITKEEP_TRUST_DIR",
     .meaning = "use a directory that other users own or can write",
     .default_text = "off",
     .examples = "on or off",
     .parse = parse_with<&Config::trust_directory, parse_switch>,
     .set_default = empty_by_default<&Config::trust_directory>,
     .get = get<std::string, &Config::trust_directory>},

    {.name = "JITKEEP_BUNDLES",
     .meaning = "read-only bundle files, separated by colons",
     .default_text = "none",
     .examples = "/opt/app/kernels.jkb",
     .parse = parse_with<&Config::bundles, parse_paths>,
     .set_default = empty_by_default<&Config::bundles>,
     .get = show_bundles},

    {.name = "JITKEEP_TARGET",
     .meaning = "the processors that CPU kernels are compiled for",
     .default_text = "native: the best level of this one",
     .examples = "x86-64-v3 or native",
     .parse = parse_with<&Config::target, parse_text>,
     .set_default = [](Config& c) { return built_in(c.target, "native"); },
     .get = get<std::string, &Config::target>},

    {.name = "JITKEEP_REMOTE",
     .meaning = "a Redis or Valkey server that a fleet shares",
     .default_text = "none",
     .examples = "redis://:password@host:6379/0",
     .parse = parse_with<&Config::remote, parse_text>,
     .set_default = empty_by_default<&Config::remote>,
     .get = show_remote},

    {.name = "JITKEEP_REMOTE_SECRET",
     .meaning = "the key that signs its entries",
     .default_text = "none",
     .examples = "64 random hex digits",
     .parse = parse_with<&Config::remote_secret, parse_text>,
     .set_default = empty_by_default<&Config::remote_secret>,
     .get = show_secret},

    {.name = "JITKEEP_REMOTE_READ_ONLY",
     .meaning = "take entries from it, and write nothing",
     .default_text = "off",
     .examples = "on or off",
     .parse = parse_with<&Config::remote_read_only, parse_switch>,
     .set_default = empty_by_default<&Config::remote_read_only>,
     .get = get<std::string, &Config::remote_read_only>},

    {.name = "JITKEEP_REMOTE_TIMEOUT",
     .meaning = "time for one of its answers",
     .default_text = "1s",
     .examples = "200ms or 5s",
     .parse = parse_with<&Config::remote_timeout, parse_time<parse_duration>>,
     .set_default = [](Config& c) { return built_in(c.remote_timeout, std::chrono::seconds(1)); },
     .get = get<Duration, &Config::remote_timeout>},

    {.name = "JITKEEP_REMOTE_TTL",
     .meaning = "how long it keeps an entry after its last use",
     .default_text = "7 days",
     .examples = "1h30m, 12h or 30d",
     .parse = parse_with<&Config::remote_ttl, parse_time<parse_age>>,
     .set_default = [](Config& c) { return built_in(c.remote_ttl, std::chrono::days(7)); },
     .get = get<Duration, &Config::remote_ttl>},

    {.name = "JITKEEP_THREADS",
     .meaning = "threads of a large CPU kernel",
     .default_text = "usable cores",
     .examples = "1 or 8",
     .parse = parse_with<&Config::threads, parse_positive>,
     .set_default = [](Config& c) { return built_in(c.threads, usable_cores()); },
     .get = get<std::uint64_t, &Config::threads>},

    {.name = "JITKEEP_COMPILE_JOBS",
     .meaning = "compile workers at once",
     .default_text = "usable cores, 4 at most",
     .examples = "1 or 8",
     .parse = parse_with<&Config::compile_jobs, parse_positive>,
     .set_default =
         [](Config& c) { return built_in(c.compile_jobs, std::min(usable_cores(), 4U)); },
     .get = get<std::uint64_t, &Config::compile_jobs>},

    {.name = "JITKEEP_COMPILE_TIMEOUT",
     .meaning = "time for one compile",
     .default_text = "10min",
     .examples = "500ms, 30s, 10min or unlimited",
     .parse = parse_with<&Config::compile_timeout, parse_time<parse_duration>>,
     .set_default = [](Config& c) { return built_in(c.compile_timeout, std::chrono::minutes(10)); },
     .get = get<Duration, &Config::compile_timeout>},

    {.name = "JITKEEP_ON_COMPILE",
     .meaning = "what a compile leads to: for serving after warm-up",
     .default_text = "allow",
     .examples = "allow, warn or error",
     .parse = parse_with<&Config::on_compile, parse_on_compile>,
     .set_default = [](Config& c) { return built_in(c.on_compile, OnCompile::allow); },
     .get = get<std::string, &Config::on_compile>,
     .changeable = true},

    {.name = "JITKEEP_SALT",
     .meaning = "text added to every key",
     .default_text = "none",
     .examples = "experiment-7",
     .parse = parse_with<&Config::salt, parse_text>,
     .set_default = empty_by_default<&Config::salt>,
     .get = get<std::string, &Config::salt>},

    {.name = "JITKEEP_VERIFY",
     .meaning = "trace again on every hit, and report a changed capture",
     .default_text = "off",
     .examples = "on, off, 1 or 0",
     .parse = parse_with<&Config::verify, parse_switch>,
     .set_default = empty_by_default<&Config::verify>,
     .get = get<std::string, &Config::verify>},

    {.name = "JITKEEP_RECORD",
     .meaning = "write an access log to this file, for cachectl simulate",
     .default_text = "none",
     .examples = "access.csv",
     .parse = parse_with<&Config::record, parse_text>,
     .set_default = empty_by_default<&Config::record>,
     .get = get<std::string, &Config::record>},

    {.name = "JITKEEP_TIMELINE",
     .meaning = "write traces, compiles and loads to this file, for Perfetto",
     .default_text = "none",
     .examples = "timeline.json",
     .parse = parse_with<&Config::timeline, parse_text>,
     .set_default = empty_by_default<&Config::timeline>,
     .get = get<std::string, &Config::timeline>},

    {.name = "JITKEEP_PERF_MAP",
     .meaning = "name CPU kernels for profilers, in /tmp/perf-PID.map",
     .default_text = "off",
     .examples = "on or off",
     .parse = parse_with<&Config::perf_map, parse_switch>,
     .set_default = empty_by_default<&Config::perf_map>,
     .get = get<std::string, &Config::perf_map>},

    {.name = "JITKEEP_LOG",
     .meaning = "what goes to standard error; info explains every miss",
     .default_text = "warn",
     .examples = "info, warn, error or off",
     .parse = parse_with<&Config::log_level, parse_log_level>,
     .set_default = [](Config& c) { return built_in(c.log_level, LogLevel::warn); },
     .get = get<std::string, &Config::log_level>},

    {.name = "JITKEEP_HELPER_DIR",
     .meaning = "the folder of the helper programs",
     .default_text = "../libexec/jitkeep, from the library",
     .examples = "/opt/jitkeep/libexec/jitkeep",
     .parse = parse_with<&Config::helper_directory, parse_text>,
     .set_default =
         [](Config& c) { return built_in(c.helper_directory, default_helper_directory()); },
     .get = get<std::string, &Config::helper_directory>},

    {.name = "JITKEEP_CUDA_DIR",
     .meaning = "the CUDA toolkit whose NVRTC and headers are used",
     .default_text = "the first with NVRTC of $CUDA_HOME, $CUDA_PATH, $CONDA_PREFIX, "
                     "/usr/local/cuda, /opt/cuda and /usr",
     .examples = "/usr/local/cuda-13.0",
     .parse = parse_with<&Config::cuda_directory, parse_text>,
     .set_default = empty_by_default<&Config::cuda_directory>,
     .get = get<std::string, &Config::cuda_directory>},
});

}  // namespace

std::span<const Setting> settings_table() { return kTable; }

ByteCount default_memory_limit(ByteCount cgroup_limit) {
  return std::min(256_MiB, cgroup_limit / 20);
}

}  // namespace jitkeep
