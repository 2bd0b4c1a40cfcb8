#pragma once

#include <array>
#include <cstdint>
#include <span>

#include <jitkeep/stats.h>

#include "support/bytes.h"
#include "support/time.h"

namespace jitkeep::demo {

/// What one process saw. Plain data, so that it can be handed to another.
struct Outcome {
  static constexpr std::size_t kSamples = 10;

  Stats stats;
  Duration time{};
  std::uint64_t wrong_results = 0;
  /// Resident memory above that at the start, by which time the program had made its own arrays.
  std::array<ByteCount, kSamples> growth{};
  ByteCount peak_growth;
  ByteCount peak_workers;
};

/// After how many requests a sample of memory is taken.
constexpr std::size_t requests_before(std::size_t sample, std::size_t requests) {
  return ((sample + 1) * requests + Outcome::kSamples - 1) / Outcome::kSamples;
}

/// Runs each request through `layer` in the default runtime, and checks it against plain C++.
/// Shows progress on standard error.
Outcome serve(std::span<const std::int64_t> lengths);

}  // namespace jitkeep::demo
