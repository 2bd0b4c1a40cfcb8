#pragma once

#include <optional>
#include <string_view>

#include <jitkeep/config.h>

namespace jitkeep {

/// spdlog's level names, in any letter case.
std::optional<LogLevel> parse_log_level(std::string_view text);
std::string_view name_of(LogLevel level);

/// Writes lines to the user's sink, or else to standard error through a spdlog logger of our own,
/// so the host's spdlog setup is left alone. Messages are made printable. Thread-safe.
class Log {
 public:
  explicit Log(LogLevel threshold) : threshold_(threshold) {}

  bool enabled(LogLevel level) const { return level >= threshold_; }
  void info(std::string_view message) const { write(LogLevel::info, message); }
  void warn(std::string_view message) const { write(LogLevel::warn, message); }

 private:
  void write(LogLevel level, std::string_view message) const;

  LogLevel threshold_;
};

}  // namespace jitkeep
