// The order in which a CPU kernel adds floats.
//
// A sum either runs one of its reducing loops in the lanes of a vector, and folds the lanes at the
// end, or it adds its terms one after the other. Only that choice affects its bits. It is made from
// what a kernel with dynamic lengths knows too, so that such a kernel can make the same.
#pragma once

#include <span>
#include <vector>

#include "jit/plan/fold.h"
#include "jit/plan/plan.h"
#include "support/system/cpu.h"

namespace jitkeep {

/// Of reading or writing one vector, in instructions.
constexpr std::int64_t access_cost(std::int64_t stride, std::int64_t lanes) {
  if (stride == 0 || stride == 1) return 1;
  return stride == -1 ? 2 : 2 * lanes;
}

/// Reducing loops. The first of them that is as long as a vector runs in its lanes.
std::vector<std::int64_t> lane_loops(const Nest& sum, const CpuTarget& target);

SumOrder order_on_cpu(const Nest& sum, std::span<const std::int64_t> lengths,
                      const CpuTarget& target);

}  // namespace jitkeep
