#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "support/system/cpu.h"

namespace jitkeep::codegen {

/// What decides how a loop nest is best run. For a dynamic extent or stride it has a guess.
struct NestProfile {
  struct Loop {
    std::int64_t extent;
    bool reduces;
    bool is_guess;
    bool may_have_lanes = true;  ///< Some loop must, unless all reduce.
  };

  std::vector<Loop> loops;
  std::vector<std::vector<std::int64_t>> input_strides;
  std::vector<std::int64_t> output_strides;
  unsigned body_cost = 0;    ///< Roughly, in instructions.
  unsigned total_bytes = 4;  ///< Of one lane of a reduction's running total.
};

struct Schedule {
  /// Runs `lanes` iterations at once. Unset if no loop may. With `copies`, lanes that
  /// take several registers make the register tile of a matmul.
  std::optional<std::size_t> vector_loop;
  std::int64_t lanes = 1;

  /// A parallel loop of which `copies` iterations share one pass of the reducing loops. That hides
  /// the latency of the accumulators, and lets a matmul use each load several times.
  std::optional<std::size_t> jammed_loop;
  std::int64_t copies = 1;

  std::int64_t step_of(std::size_t loop) const {
    if (loop == vector_loop) return lanes;
    return loop == jammed_loop ? copies : 1;
  }
};

/// No step is longer than its loop.
Schedule choose_schedule(const NestProfile& nest, const CpuTarget& target);

}  // namespace jitkeep::codegen
