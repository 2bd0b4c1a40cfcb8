#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include <jitkeep/policy.h>

namespace jitkeep {

/// For any limit of bytes or entries.
inline constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

enum class LogLevel : std::uint8_t { trace, debug, info, warn, error, critical, off };

/// What happens when no tier has a kernel or object, so that it would have to be made.
enum class OnCompile : std::uint8_t { allow, warn, error };

/// Your own thread pool. It calls `task(i)` once for each i below `count`, on any threads, and
/// returns or throws only when no call is running. If it throws, the kernel's caller does the rest.
using ParallelFor =
    std::function<void(std::size_t count, const std::function<void(std::size_t)>& task)>;

/// Settings of a Runtime. A field that is left unset comes from its environment variable, and
/// failing that from its default; docs/configuration.md describes them all.
struct Config {
  std::optional<std::uint64_t> memory_limit = std::nullopt;       ///< JITKEEP_MEMORY_LIMIT, bytes
  std::optional<std::uint64_t> max_entries = std::nullopt;        ///< JITKEEP_MAX_ENTRIES
  std::optional<std::filesystem::path> directory = std::nullopt;  ///< JITKEEP_DIR
  std::optional<std::uint64_t> disk_limit = std::nullopt;         ///< JITKEEP_DISK_LIMIT, bytes
  std::optional<unsigned> compile_jobs = std::nullopt;            ///< JITKEEP_COMPILE_JOBS
  std::optional<std::chrono::nanoseconds> compile_timeout =
      std::nullopt;                                  ///< JITKEEP_COMPILE_TIMEOUT
  std::optional<std::string> salt = std::nullopt;    ///< JITKEEP_SALT
  std::optional<LogLevel> log_level = std::nullopt;  ///< JITKEEP_LOG
  std::optional<std::filesystem::path> helper_directory = std::nullopt;  ///< JITKEEP_HELPER_DIR
  std::optional<std::uint64_t> device_limit = std::nullopt;  ///< JITKEEP_DEVICE_LIMIT, bytes
  std::optional<std::filesystem::path> cuda_directory = std::nullopt;  ///< JITKEEP_CUDA_DIR
  std::optional<std::uint64_t> memory_soft_limit = std::nullopt;  ///< JITKEEP_MEMORY_SOFT_LIMIT
  std::optional<Policy> policy = std::nullopt;         ///< JITKEEP_POLICY: a name, or your own
  std::optional<OnCompile> on_compile = std::nullopt;  ///< JITKEEP_ON_COMPILE
  std::optional<std::filesystem::path> record = std::nullopt;  ///< JITKEEP_RECORD; empty for none
  std::optional<bool> verify = std::nullopt;                   ///< JITKEEP_VERIFY
  std::optional<bool> trust_directory = std::nullopt;          ///< JITKEEP_TRUST_DIR
  std::optional<std::string> target = std::nullopt;            ///< JITKEEP_TARGET
  std::optional<std::vector<std::filesystem::path>> bundles = std::nullopt;  ///< JITKEEP_BUNDLES
  std::optional<std::string> remote = std::nullopt;         ///< JITKEEP_REMOTE; empty for none
  std::optional<std::string> remote_secret = std::nullopt;  ///< JITKEEP_REMOTE_SECRET
  std::optional<bool> remote_read_only = std::nullopt;      ///< JITKEEP_REMOTE_READ_ONLY
  std::optional<std::chrono::nanoseconds> remote_timeout =
      std::nullopt;                                                   ///< JITKEEP_REMOTE_TIMEOUT
  std::optional<std::chrono::nanoseconds> remote_ttl = std::nullopt;  ///< JITKEEP_REMOTE_TTL
  std::optional<std::filesystem::path> timeline = std::nullopt;       ///< JITKEEP_TIMELINE
  std::optional<bool> perf_map = std::nullopt;                        ///< JITKEEP_PERF_MAP
  std::optional<unsigned> threads = std::nullopt;                     ///< JITKEEP_THREADS
  ParallelFor parallel_for = nullptr;  ///< Takes the place of jitkeep's threads; it has no variable
  std::optional<std::filesystem::path> remote_ca = std::nullopt;           ///< JITKEEP_REMOTE_CA
  std::optional<std::filesystem::path> remote_certificate = std::nullopt;  ///< JITKEEP_REMOTE_CERT
  std::optional<std::filesystem::path> remote_key = std::nullopt;          ///< JITKEEP_REMOTE_KEY
  /// JITKEEP_DEVICE_LIMIT as a share of the smallest GPU, unless `device_limit` is set.
  std::optional<double> device_limit_percent = std::nullopt;
  std::optional<bool> auto_dynamic = std::nullopt;  ///< JITKEEP_AUTO_DYNAMIC
};

}  // namespace jitkeep
