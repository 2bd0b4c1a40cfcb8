// What a cache would have done with a list of uses.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <vector>

#include <jitkeep/policy.h>

#include "support/bytes.h"
#include "support/time.h"

namespace jitkeep {

struct Access {
  std::uint32_t key = 0;  ///< Keys are numbered from 0, with few gaps.
  ByteCount size;
  Duration miss_cost{};
};

/// A sum of costs, which may be too long for a Duration.
using TotalTime = std::chrono::duration<double, std::nano>;

struct Replay {
  std::uint64_t misses = 0;
  TotalTime cost{};
  ByteCount history;       ///< The policy's own memory, at its peak. It is not charged.
  std::vector<bool> held;  ///< At the end, by key.
};

std::size_t count_keys(std::span<const Access> accesses);

/// Starts empty. An entry keeps the size and cost of its miss. One above the limit is not kept.
Replay replay(std::span<const Access> accesses, const Policy& policy, ByteCount limit);

}  // namespace jitkeep
