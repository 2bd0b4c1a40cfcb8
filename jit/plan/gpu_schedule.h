// How each loop nest is spread over a GPU. The three ways are those of prelude.cuh.
//
// The way depends on the number of terms. Where that is dynamic, a nest gets a kernel for each way,
// of which a call launches one. So it adds in the order that it would if the number were fixed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "jit/plan/fold.h"
#include "jit/plan/plan.h"

namespace jitkeep::nvrtc {

/// Positions in a nest's loops, outermost first. One index runs over all their points.
using LoopGroup = std::vector<std::size_t>;

Extent points_of(const Nest& nest, const LoopGroup& group);

struct Elementwise {
  LoopGroup points;
};

struct Reduction {
  LoopGroup points;
  LoopGroup terms;
  std::int64_t team = 1;  ///< Threads that fold together.
  /// Above 1, the kernel stores partial totals for another to fold.
  std::int64_t most_parts = 1;
  Extent parts = 1;        ///< Fewer, where a dynamic length turns out short.
  std::int64_t block = 0;  ///< The terms in a block of Kahan's method; 0 for none.
};

struct TiledProduct {
  LoopGroup batches;
  std::size_t row = 0;
  std::size_t column = 0;
  std::size_t depth = 0;
  std::int64_t each = 1;   ///< Rows, and columns, of each thread.
  std::int64_t block = 0;  ///< The terms in a block of Kahan's method; 0 for none.
};

struct Schedule {
  std::variant<Elementwise, Reduction, TiledProduct> way;
  Extent blocks = 1;
  Extent applies = 1;  ///< 1 for the calls that it serves, and 0 for the others.
};

/// One of them applies to each call.
std::vector<Schedule> choose_schedules(const Nest& nest);
/// For the nest that folds a reduction's partial totals.
Schedule schedule_for_parts(const Nest& nest);

SumOrder order_on_gpu(const Nest& sum, std::span<const std::int64_t> lengths);

}  // namespace jitkeep::nvrtc
