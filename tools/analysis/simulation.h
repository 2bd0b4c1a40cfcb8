// An access log, replayed under several policies and limits.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "policies/replay.h"

namespace jitkeep::cachectl {

/// What a log needs with no limit.
struct WorkingSet {
  explicit WorkingSet(std::span<const Access> accesses);

  std::size_t uses;
  std::size_t keys;
  ByteCount bytes;
  ByteCount largest_entry;
  TotalTime first_uses{};
};

/// Round sizes, from a small part of its bytes to all of them. Each has room for any one entry.
std::vector<ByteCount> limits_for(const WorkingSet& working_set);

struct Simulation {
  struct Row {
    ByteCount limit;
    TotalTime lower_bound{};
    std::vector<Replay> replays;  ///< For each policy.
  };

  struct Advice {
    std::size_t row;
    std::size_t policy;
  };

  /// The limits must rise. `progress` is called on several threads.
  Simulation(std::span<const Access> accesses, std::vector<Policy> to_try,
             std::span<const ByteCount> limits,
             const std::function<void(std::size_t done, std::size_t total)>& progress);

  /// The smallest limit that comes within 5% of the least cost that any reaches. There, the default
  /// policy, unless another is clearly better: a log shows only the past.
  Advice advice() const;

  std::vector<Policy> policies;
  std::vector<Row> rows;
};

}  // namespace jitkeep::cachectl
