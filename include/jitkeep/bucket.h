// For a kernel from source that has a length compiled into it: compile for the bucket, pass the
// real length as an argument, and many lengths share one kernel.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include <jitkeep/export.h>

namespace jitkeep {

/// Rounds up to one of `steps` evenly spaced lengths in each doubling, which wastes less than
/// 1 / `steps` of the length. So 1 gives powers of two, and 4 gives 64, 80, 96, 112, 128 and so on.
/// `steps` is a power of two. The length is from 0 to 2^62.
JITKEEP_API std::int64_t bucket(std::int64_t length, int steps = 1);

/// The smallest of `sizes`, in any order, that is not below the length. It is an Error if none is.
JITKEEP_API std::int64_t bucket(std::int64_t length, std::span<const std::int64_t> sizes);

inline std::int64_t bucket(std::int64_t length, std::initializer_list<std::int64_t> sizes) {
  return bucket(length, std::span(sizes));
}

}  // namespace jitkeep
