#pragma once

#include <span>
#include <string_view>

#include <jitkeep/stats.h>

#include "cache/disk/runs.h"

namespace jitkeep {

/// A field of Stats, as cachectl gets it from a live process.
struct CounterInfo {
  enum class Kind : std::uint8_t { events, nanoseconds, level };

  std::string_view name;
  Kind kind;
  std::string_view meaning;
  std::uint64_t (*read)(const Stats& stats);
};

std::span<const CounterInfo> counters_table();

store::Counters to_counters(const Stats& stats);

/// What Examine adds to them.
inline constexpr const char* kHeapFreeCounter = "heap_free_bytes";

}  // namespace jitkeep
