#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>

namespace jitkeep {

/// For any limit of bytes or entries.
inline constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

enum class LogLevel : std::uint8_t { trace, debug, info, warn, error, critical, off };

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
};

}  // namespace jitkeep
