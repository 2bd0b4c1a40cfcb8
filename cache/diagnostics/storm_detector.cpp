#include "cache/diagnostics/storm_detector.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "cache/diagnostics/reason.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::size_t kMostFunctions = 32;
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

std::string warning(const StormDetector::Miss& miss, double count, Seconds time,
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

std::optional<std::string> StormDetector::note(const Miss& miss,
                                               const std::function<ReadableKey()>& key) {
  const MutexLock lock(mutex_);
  MissRate& rate = rate_of(miss);
  // The miss's own time does not count as passing, or slow compiles could never make a storm.
  const double kept = rate.decay(miss.at - miss.cost);
  rate.misses = rate.misses * kept + 1;
  rate.seconds = rate.seconds * kept + Seconds(miss.cost).count();
  rate.latest = miss.at;

  if (rate.misses < kManyMisses || rate.seconds < kMuchTime.count() ||
      !rate.warnings.would_allow(miss.at) || !all_warnings_.would_allow(miss.at)) {
    rate.samples.clear();
    return std::nullopt;
  }
  rate.samples.push_back(key());
  if (rate.samples.size() < kSamples) return std::nullopt;
  rate.warnings.allow(miss.at);
  all_warnings_.allow(miss.at);
  return warning(miss, rate.misses, Seconds(rate.seconds),
                 describe_variation(std::exchange(rate.samples, {})));
}

double StormDetector::MissRate::decay(Clock::time_point now) const {
  return std::exp(-std::max(Seconds(now - latest) / kWindow, 0.0));
}

StormDetector::MissRate& StormDetector::rate_of(const Miss& miss) {
  const MissRate fresh{.name = hash_of(miss.function), .kind = miss.kind, .latest = miss.at};
  for (MissRate& rate : rates_) {
    if (rate.name == fresh.name && rate.kind == fresh.kind) return rate;
  }
  if (rates_.size() < kMostFunctions) return rates_.emplace_back(fresh);
  const auto weight = [&](const MissRate& other) { return other.misses * other.decay(miss.at); };
  return *std::ranges::min_element(rates_, {}, weight) = fresh;
}

}  // namespace jitkeep
