// How each loop nest is spread over a GPU. The three ways are those of prelude.cuh.
#pragma once

#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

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
  Extent parts = 1;  ///< Fewer, where a dynamic length turns out short.
  DType total = DType::f32;
  std::int64_t block = 0;  ///< The terms in a block of Kahan's method; 0 for none.
};

struct TiledProduct {
  LoopGroup batches;
  std::size_t row = 0;
  std::size_t column = 0;
  std::size_t depth = 0;
  std::int64_t each = 1;  ///< Rows, and columns, of each thread.
  DType total = DType::f32;
  std::int64_t block = 0;  ///< The terms in a block of Kahan's method; 0 for none.
};

struct Schedule {
  std::variant<Elementwise, Reduction, TiledProduct> way;
  Extent blocks = 1;
};

Schedule choose_schedule(const Nest& nest, bool may_split);

}  // namespace jitkeep::nvrtc
