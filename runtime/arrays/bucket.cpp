#include <fmt/ranges.h>

#include <bit>
#include <optional>

#include <jitkeep/bucket.h>

#include "support/bytes.h"
#include "support/fail.h"

namespace jitkeep {
namespace {

void check_bucketed_length(std::int64_t length) {
  if (length < 0 || length > std::int64_t{1} << 62U) {
    fail(ErrorCode::invalid_argument, "bucket: the length {} is not from 0 to 2^62", length);
  }
}

}  // namespace

std::int64_t bucket(std::int64_t length, int steps) {
  check_bucketed_length(length);
  if (steps < 1 || !std::has_single_bit(static_cast<unsigned>(steps))) {
    fail(ErrorCode::invalid_argument, "bucket: {} steps in a doubling is not a power of two",
         steps);
  }
  return static_cast<std::int64_t>(round_up_in_steps(length, steps));
}

std::int64_t bucket(std::int64_t length, std::span<const std::int64_t> sizes) {
  check_bucketed_length(length);
  std::optional<std::int64_t> smallest;
  for (const std::int64_t size : sizes) {
    if (size >= length && (!smallest || size < *smallest)) smallest = size;
  }
  if (!smallest) {
    fail(ErrorCode::invalid_argument, "bucket: the length {} is above all of [{}]", length,
         fmt::join(sizes, ", "));
  }
  return *smallest;
}

}  // namespace jitkeep
