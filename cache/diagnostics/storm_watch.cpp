#include "cache/diagnostics/storm_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "cache/diagnostics/reason.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::size_t kMostSuspects = 32;
constexpr Seconds kWindow = std::chrono::minutes(1);
// Both must be reached. Then the next few misses show what varies.
constexpr double kManyMisses = 20;
constexpr Seconds kMuchTime = std::chrono::milliseconds(50);
constexpr std::size_t kSamples = 4;

std::string_view advice_for(EvictionCause kind) {
  switch (kind) {
    case EvictionCause::unknown:
      return "Each new value is a new compile; cachectl explain has advice.";
    case EvictionCause::idle: return "It was idle: raise JITKEEP_MEMORY_SOFT_LIMIT, or pin it.";
    case EvictionCause::no_room: return "It does not fit in JITKEEP_MEMORY_LIMIT, beside any pins.";
    case EvictionCause::evicted: break;
  }
  return "Raise JITKEEP_MEMORY_LIMIT or JITKEEP_MAX_ENTRIES; JITKEEP_RECORD and cachectl simulate "
         "show how far.";
}

std::string warning(const StormWatch::Miss& miss, double count, Seconds time,
                    const std::string& variation) {
  const bool is_storm = miss.kind == EvictionCause::unknown;
  return fmt::format(
      "{}: {} was {} {:.0f} times in quick succession, which took {}{}. {}",
      is_storm ? "recompile storm" : "thrashing", miss.function,
      is_storm ? "compiled" : "dropped and needed again", count,
      format_duration(std::chrono::round<Duration>(time)),
      variation.empty() ? "" : ": " + variation,
      is_storm && variation.empty() ? "Is it being cleared?" : advice_for(miss.kind));
}

}  // namespace

std::optional<std::string> StormWatch::note(const Miss& miss,
                                            const std::function<ReadableKey()>& key) {
  const MutexLock lock(mutex_);
  Suspect& suspect = suspect_of(miss);
  // The miss's own time does not count as passing, or slow compiles could never make a storm.
  const double kept = suspect.fading(miss.at - miss.cost);
  suspect.misses = suspect.misses * kept + 1;
  suspect.seconds = suspect.seconds * kept + Seconds(miss.cost).count();
  suspect.latest = miss.at;

  if (suspect.misses < kManyMisses || suspect.seconds < kMuchTime.count() ||
      !suspect.warnings.would_allow(miss.at) || !all_warnings_.would_allow(miss.at)) {
    suspect.samples.clear();
    return std::nullopt;
  }
  suspect.samples.push_back(key());
  if (suspect.samples.size() < kSamples) return std::nullopt;
  suspect.warnings.allow(miss.at);
  all_warnings_.allow(miss.at);
  return warning(miss, suspect.misses, Seconds(suspect.seconds),
                 describe_variation(std::exchange(suspect.samples, {})));
}

double StormWatch::Suspect::fading(Clock::time_point now) const {
  return std::exp(-std::max(Seconds(now - latest) / kWindow, 0.0));
}

StormWatch::Suspect& StormWatch::suspect_of(const Miss& miss) {
  const Suspect fresh{.name = hash_of(miss.function), .kind = miss.kind, .latest = miss.at};
  for (Suspect& suspect : suspects_) {
    if (suspect.name == fresh.name && suspect.kind == fresh.kind) return suspect;
  }
  if (suspects_.size() < kMostSuspects) return suspects_.emplace_back(fresh);
  const auto weight = [&](const Suspect& other) { return other.misses * other.fading(miss.at); };
  return *std::ranges::min_element(suspects_, {}, weight) = fresh;
}

}  // namespace jitkeep
