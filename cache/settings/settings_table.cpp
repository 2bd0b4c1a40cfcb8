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
using Paths = std::vector<std::filesystem::path>;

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

template <class Parsed, class Field>
SettingValue shown(const Field& field) {
  if constexpr (std::same_as<Parsed, LogLevel>) {
    return std::string(name_of(field));
  } else if constexpr (std::same_as<Parsed, OnCompile>) {
    return std::string(kOnCompileNames.at(static_cast<std::size_t>(field)));
  } else if constexpr (std::same_as<Parsed, Policy>) {
    return field.name();
  } else if constexpr (std::same_as<Parsed, bool>) {
    return field ? "on" : "off";
  } else if constexpr (std::same_as<Parsed, std::string_view>) {
    return std::string(field);
  } else if constexpr (std::same_as<Parsed, Paths>) {
    std::string list;
    for (const auto& path : field) list += (list.empty() ? "" : ":") + path.string();
    return list;
  } else {
    return Parsed{field};
  }
}

/// A parser takes the text, and if it needs them the earlier rows' fields.
template <auto Parse>
auto parse_with(std::string_view text, const Config& config) {
  if constexpr (requires { Parse(text); }) {
    return Parse(text);
  } else {
    return Parse(text, config);
  }
}

/// Completes a row, for the field that it sets.
template <auto Field, auto Parse>
constexpr Setting row(Setting setting) {
  using Parsed = decltype(parse_with<Parse>("", {}))::value_type;
  setting.parse = [](std::string_view text, Config& config) {
    return assign(config.*Field, parse_with<Parse>(text, config));
  };
  if (setting.get != nullptr) return setting;
  setting.get = [](const Config& config) {
    return config.*Field ? std::optional(shown<Parsed>(*(config.*Field))) : std::nullopt;
  };
  return setting;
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

/// A share stays one, as only the driver knows a GPU's memory.
bool parse_device_limit(std::string_view text, Config& config) {
  constexpr double kPartsInPercent = 1e7;
  bool is_share = false;
  const std::optional<ByteCount> size = parse_size(text, [&] {
    is_share = true;
    return ByteCount{static_cast<std::uint64_t>(100 * kPartsInPercent)};
  });
  if (!size) return false;
  config.device_limit = is_share ? std::nullopt : std::optional(size->value);
  if (is_share) config.device_limit_percent = static_cast<double>(size->value) / kPartsInPercent;
  return true;
}

std::optional<SettingValue> shown_device_limit(const Config& config) {
  if (config.device_limit) return ByteCount{*config.device_limit};
  if (config.device_limit_percent) return fmt::format("{}%", *config.device_limit_percent);
  return std::nullopt;
}

// Whoever writes `off` here wants no disk, and no limit would be remembered for everyone.
std::optional<ByteCount> parse_disk_limit(std::string_view text, const Config& config) {
  if (means_off(text) && !is_one_of(text, "none")) text = "0";
  return parse_size(text, [&] { return filesystem_size(*config.directory); });
}

std::optional<Paths> parse_paths(std::string_view text) {
  Paths paths;
  for (const std::string_view path : split(text, ':')) {
    if (!trimmed(path).empty()) paths.emplace_back(trimmed(path));
  }
  return paths;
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
    row<&Config::memory_limit, parse_memory>({
        .name = "JITKEEP_MEMORY_LIMIT",
        .meaning = "the most bytes that the memory tier may hold",
        .default_text = "256MiB, or 5% of the cgroup's limit if that is less",
        .examples = "512M, 3.0GiB, 25% or unlimited",
        .set_default =
            [](Config& c) {
              return built_in(c.memory_limit, default_memory_limit(cgroup_memory_limit()).value);
            },
        .changeable = true,
    }),
    row<&Config::memory_soft_limit, parse_memory>({
        .name = "JITKEEP_MEMORY_SOFT_LIMIT",
        .meaning = "the size to which the memory tier shrinks when its entries are idle",
        .default_text = "the memory limit",
        .examples = "64M, 1GiB, 10% or 0",
        .set_default = [](Config& c) { return built_in(c.memory_soft_limit, *c.memory_limit); },
        .changeable = true,
    }),
    Setting{
        .name = "JITKEEP_DEVICE_LIMIT",
        .meaning = "the most bytes of loaded code on each GPU",
        .default_text = "256MiB",
        .examples = "64M, 1GiB, 1% or unlimited",
        .parse = parse_device_limit,
        .get = shown_device_limit,
        .changeable = true,
    },
    row<&Config::max_entries, parse_count>({
        .name = "JITKEEP_MAX_ENTRIES",
        .meaning = "the most entries that the memory tier may hold",
        .default_text = "unlimited",
        .examples = "1000 or unlimited",
        .changeable = true,
    }),
    row<&Config::policy, find_policy>({
        .name = "JITKEEP_POLICY",
        .meaning = "the eviction policy of the memory tier and of each GPU",
        .default_text = kDefaultPolicy,
        .examples = "lru, sieve, s3fifo, gdsf, tinylfu or adaptive",
        .changeable = true,
    }),
    row<&Config::directory, parse_text>({
        .name = "JITKEEP_DIR",
        .meaning = "the cache directory",
        .default_text = "$XDG_CACHE_HOME/jitkeep, else ~/.cache/jitkeep",
        .examples = "/var/cache/jitkeep or off",
        .set_default = [](Config& c) { return built_in(c.directory, default_cache_directory()); },
    }),
    row<&Config::disk_limit, parse_disk_limit>({
        .name = "JITKEEP_DISK_LIMIT",
        .meaning = "the most bytes on disk; 0 or off turns the disk tier off",
        .default_text = "2GiB, or the directory's limit if that is more",
        .examples = "500MB, 10GiB, 5%, unlimited or off",
        .set_default = default_disk_limit,
        .changeable = true,
    }),
    row<&Config::trust_directory, parse_switch>({
        .name = "JITKEEP_TRUST_DIR",
        .meaning = "use a directory that other users own or can write",
        .default_text = "off",
        .examples = "on or off",
    }),
    row<&Config::bundles, parse_paths>({
        .name = "JITKEEP_BUNDLES",
        .meaning = "read-only bundle files, separated by colons",
        .default_text = "none",
        .examples = "/opt/app/kernels.jkb",
    }),
    row<&Config::target, parse_text>({
        .name = "JITKEEP_TARGET",
        .meaning = "the processors that CPU kernels are compiled for",
        .default_text = "native: the highest level that this processor has",
        .examples = "x86-64-v3 or native",
        .set_default = [](Config& c) { return built_in(c.target, "native"); },
    }),
    row<&Config::remote, parse_text>({
        .name = "JITKEEP_REMOTE",
        .meaning = "the remote tier: a Redis or Valkey server, or a cluster",
        .default_text = "none",
        .examples = "redis://:password@host:6379/0 or rediss://one,two",
        .get = show_remote,
    }),
    row<&Config::remote_secret, parse_text>({
        .name = "JITKEEP_REMOTE_SECRET",
        .meaning = "the secret that signs the remote tier's entries",
        .default_text = "none",
        .examples = "64 random hex digits",
        .get = show_secret,
    }),
    row<&Config::remote_read_only, parse_switch>({
        .name = "JITKEEP_REMOTE_READ_ONLY",
        .meaning = "read the remote tier, but never write to it",
        .default_text = "off",
        .examples = "on or off",
    }),
    row<&Config::remote_timeout, parse_time<parse_duration>>({
        .name = "JITKEEP_REMOTE_TIMEOUT",
        .meaning = "how long to wait for one answer from the remote tier",
        .default_text = "1s",
        .examples = "200ms or 5s",
    }),
    row<&Config::remote_ttl, parse_time<parse_age>>({
        .name = "JITKEEP_REMOTE_TTL",
        .meaning = "how long the remote tier keeps an entry after its last use",
        .default_text = "7 days",
        .examples = "1h30m, 12h or 30d",
    }),
    row<&Config::remote_ca, parse_text>({
        .name = "JITKEEP_REMOTE_CA",
        .meaning = "with rediss://, the certificates to trust instead of the system's",
        .default_text = "none",
        .examples = "/etc/redis/ca.pem",
    }),
    row<&Config::remote_certificate, parse_text>({
        .name = "JITKEEP_REMOTE_CERT",
        .meaning = "with rediss://, a certificate to show the server",
        .default_text = "none",
        .examples = "/etc/redis/client.pem",
    }),
    row<&Config::remote_key, parse_text>({
        .name = "JITKEEP_REMOTE_KEY",
        .meaning = "the key of JITKEEP_REMOTE_CERT, if it is in another file",
        .default_text = "none",
        .examples = "/etc/redis/client.key",
    }),
    row<&Config::threads, parse_positive>({
        .name = "JITKEEP_THREADS",
        .meaning = "how many threads run a large CPU kernel",
        .default_text = "usable cores",
        .examples = "1 or 8",
        .set_default = [](Config& c) { return built_in(c.threads, usable_cores()); },
    }),
    row<&Config::compile_jobs, parse_positive>({
        .name = "JITKEEP_COMPILE_JOBS",
        .meaning = "how many workers may compile at once",
        .default_text = "usable cores, 4 at most",
        .examples = "1 or 8",
        .set_default =
            [](Config& c) { return built_in(c.compile_jobs, std::min(usable_cores(), 4U)); },
    }),
    row<&Config::compile_timeout, parse_time<parse_duration>>({
        .name = "JITKEEP_COMPILE_TIMEOUT",
        .meaning = "how long one compile may take",
        .default_text = "10min",
        .examples = "500ms, 30s, 10min or unlimited",
    }),
    row<&Config::on_compile, parse_on_compile>({
        .name = "JITKEEP_ON_COMPILE",
        .meaning = "whether a compile is allowed, gives a warning or is an error",
        .default_text = "allow",
        .examples = "allow, warn or error",
        .changeable = true,
    }),
    row<&Config::salt, parse_text>({
        .name = "JITKEEP_SALT",
        .meaning = "a text that is added to every key",
        .default_text = "none",
        .examples = "experiment-7",
    }),
    row<&Config::auto_dynamic, parse_switch>({
        .name = "JITKEEP_AUTO_DYNAMIC",
        .meaning = "compile one kernel for graphs that differ only in lengths",
        .default_text = "on",
        .examples = "on, off, 1 or 0",
    }),
    row<&Config::verify, parse_switch>({
        .name = "JITKEEP_VERIFY",
        .meaning = "trace again on every hit, and report a changed capture",
        .default_text = "off",
        .examples = "on, off, 1 or 0",
    }),
    row<&Config::record, parse_text>({
        .name = "JITKEEP_RECORD",
        .meaning = "write an access log to this file, for cachectl simulate",
        .default_text = "none",
        .examples = "access.csv",
    }),
    row<&Config::timeline, parse_text>({
        .name = "JITKEEP_TIMELINE",
        .meaning = "write traces, compiles and loads to this file, for Perfetto",
        .default_text = "none",
        .examples = "timeline.json",
    }),
    row<&Config::perf_map, parse_switch>({
        .name = "JITKEEP_PERF_MAP",
        .meaning = "name CPU kernels for profilers, in /tmp/perf-PID.map",
        .default_text = "off",
        .examples = "on or off",
    }),
    row<&Config::log_level, parse_log_level>({
        .name = "JITKEEP_LOG",
        .meaning = "what goes to standard error; info explains every miss",
        .default_text = "warn",
        .examples = "info, warn, error or off",
    }),
    row<&Config::helper_directory, parse_text>({
        .name = "JITKEEP_HELPER_DIR",
        .meaning = "the folder of the helper programs",
        .default_text = "../libexec/jitkeep, from the library",
        .examples = "/opt/jitkeep/libexec/jitkeep",
        .set_default =
            [](Config& c) { return built_in(c.helper_directory, default_helper_directory()); },
    }),
    row<&Config::cuda_directory, parse_text>({
        .name = "JITKEEP_CUDA_DIR",
        .meaning = "the CUDA toolkit whose NVRTC and headers are used",
        .default_text = "the first toolkit found that suits the driver",
        .examples = "/usr/local/cuda-13.0",
        .set_default = [](Config& c) { return built_in(c.cuda_directory, ""); },
    }),
});

}  // namespace

std::span<const Setting> settings_table() { return kTable; }

ByteCount default_memory_limit(ByteCount cgroup_limit) {
  return std::min(256_MiB, cgroup_limit / 20);
}

}  // namespace jitkeep
