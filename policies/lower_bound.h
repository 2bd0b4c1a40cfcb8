#pragma once

#include <span>
#include <vector>

#include "policies/replay.h"

namespace jitkeep {

/// A cost that no policy can beat, not even one that knows the future.
///
/// A hit needs its entry kept since its last use, which takes its bytes for that many steps. A
/// cache has its limit at each step. Pooling those over the whole log only helps it, and leaves a
/// knapsack that is solved greedily (PFOO-L of Berger et al., 2018, here with costs). So the bound
/// may be out of reach, most of all for a log whose needs change over time.
class LowerBound {
 public:
  explicit LowerBound(std::span<const Access> accesses);

  TotalTime at(ByteCount limit) const;

 private:
  struct Reuse {
    ByteCount size;
    double byte_steps;
    TotalTime saving;
  };

  double steps_;
  TotalTime first_uses_{};
  std::vector<Reuse> best_first_;
};

}  // namespace jitkeep
