#include "support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <memory>

#include "support/text.h"

namespace jitkeep {
namespace {

constexpr auto kLevelNames =
    std::to_array<std::string_view>({"trace", "debug", "info", "warn", "error", "critical", "off"});
static_assert(static_cast<int>(LogLevel::off) == spdlog::level::off);

/// Never destroyed, so static destructors and threads that outlive main can still log.
spdlog::logger& logger() {
  static auto* const instance = [] {
    auto* made = new spdlog::logger("jitkeep", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%n: %l: %v");
    made->set_level(spdlog::level::trace);
    return made;
  }();
  return *instance;
}

}  // namespace

std::optional<LogLevel> parse_log_level(std::string_view text) {
  const std::string name = lowercase(trimmed(text));
  if (name == "warning") return LogLevel::warn;
  if (name == "err") return LogLevel::error;
  const auto* const found = std::ranges::find(kLevelNames, name);
  if (found == kLevelNames.end()) return std::nullopt;
  return static_cast<LogLevel>(found - kLevelNames.begin());
}

std::string_view name_of(LogLevel level) { return kLevelNames.at(static_cast<std::size_t>(level)); }

void Log::write(LogLevel level, std::string_view message) const {
  if (enabled(level)) {
    logger().log(static_cast<spdlog::level::level_enum>(level), printable(message));
  }
}

}  // namespace jitkeep
