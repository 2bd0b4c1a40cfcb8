#include "support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>

#include <jitkeep/events.h>

#include "support/process/fork_safety.h"
#include "support/process/signal_mask.h"
#include "support/text/text.h"
#include "support/text/units.h"
#include "support/threads/replaceable.h"

namespace jitkeep {
namespace {

constexpr auto kLevelNames =
    std::to_array<std::string_view>({"trace", "debug", "info", "warn", "error", "critical", "off"});
static_assert(static_cast<int>(LogLevel::off) == spdlog::level::off);

spdlog::logger& logger() {
  static constinit NoDestructor<spdlog::logger> instance;
  return instance.get([] {
    auto* made = new spdlog::logger("jitkeep", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%n: %l: %v");
    made->set_level(spdlog::level::trace);
    return made;
  });
}

constinit NoDestructor<Replaceable<LogSink>> users_sink;

/// Standard error may be a pipe that nobody reads any more.
class NoSigpipe {
 public:
  NoSigpipe() {
    sigset_t pending;
    sigpending(&pending);
    was_pending_ = sigismember(&pending, SIGPIPE) == 1;
  }
  ~NoSigpipe() {
    const timespec at_once{};
    if (!was_pending_) sigtimedwait(&only_, nullptr, &at_once);
  }

 private:
  sigset_t only_ = signal_set(std::array{SIGPIPE});
  SignalMask blocked_{SIG_BLOCK, only_};
  bool was_pending_;
};

}  // namespace

std::optional<LogLevel> parse_log_level(std::string_view text) {
  const std::string name = lowercase(trimmed(text));
  if (name == "warning") return LogLevel::warn;
  if (means_off(name)) return LogLevel::off;
  if (name == "err") return LogLevel::error;
  const auto* const found = std::ranges::find(kLevelNames, name);
  if (found == kLevelNames.end()) return std::nullopt;
  return static_cast<LogLevel>(found - kLevelNames.begin());
}

std::string_view name_of(LogLevel level) { return kLevelNames.at(static_cast<std::size_t>(level)); }

void Log::write(LogLevel level, std::string_view message) const {
  if (!enabled(level)) return;
  const std::string line = printable(message);
  if (users_sink.get().call(level, line)) return;
  const NoForks no_forks;  // spdlog takes a lock.
  const NoSigpipe no_sigpipe;
  logger().log(static_cast<spdlog::level::level_enum>(level), line);
}

void set_log_sink(LogSink sink) { users_sink.get().set(std::move(sink)); }

}  // namespace jitkeep
