#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string_view>

#include <jitkeep/config.h>
#include <jitkeep/export.h>
#include <jitkeep/provenance.h>

namespace jitkeep {

/// A step of a miss that has just ended. Hits make no events. The views last for the callback.
struct Event {
  enum class Kind : std::uint8_t { trace, compile, failed_compile, load };

  Kind kind = Kind::trace;
  std::string_view function{};
  std::string_view signature{};
  std::string_view reason{};       ///< Why memory lacked it. Empty for a trace.
  Origin origin = Origin::memory;  ///< Of a compile or a load.
  std::chrono::steady_clock::time_point start{};
  std::chrono::nanoseconds duration{};
};

constexpr std::string_view name_of(Event::Kind kind) {
  switch (kind) {
    case Event::Kind::trace: return "trace";
    case Event::Kind::compile: return "compile";
    case Event::Kind::failed_compile: return "failed compile";
    case Event::Kind::load: return "load";
  }
  return "unknown";
}

/// Runs on the thread that did the work, so on several at once. No lock is held, but the miss is
/// not over: it may call `stats` and `explain`, and no jitted function. What it throws is dropped.
using EventCallback = std::function<void(const Event& event)>;

/// Gets a line that is safe for a terminal. It may run on any thread and under jitkeep's locks, so
/// it must not call jitkeep. What it throws is dropped.
using LogSink = std::function<void(LogLevel level, std::string_view message)>;

/// Takes the place of standard error, for every runtime; an empty one restores that. A call of the
/// earlier sink that is under way runs to its end.
JITKEEP_API void set_log_sink(LogSink sink);

}  // namespace jitkeep
