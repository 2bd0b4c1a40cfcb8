// How every CPU kernel is called.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jitkeep {

inline constexpr std::size_t kScratchAlignment = 64;

/// What runs the rounds of a Flow::parallel. A kernel calls the function that it starts with.
struct ParallelRunner {
  using Round = std::int32_t (*)(const void* context, std::int64_t index, void* locals);

  /// Runs every round below `count`, on any threads, and returns when all are done. `locals` serves
  /// one thread; any other needs as many bytes of its own.
  void (*run_rounds)(ParallelRunner* self, Round round, const void* context, std::int64_t count,
                     void* locals, std::int64_t local_bytes) noexcept;
};

/// Returns zero for success. A kernel allocates nothing and keeps no state.
///
///   buffers  element (0, 0, ...) of each result, then each argument, then each capture; then the
///            start of each slot of its ScratchLayout
///   scalars  the length of each dynamic axis; null if the kernel has none
///   scratch  the start of that layout
using KernelEntry = std::int32_t (*)(void* const* buffers, const std::int64_t* scalars,
                                     void* scratch, ParallelRunner* runner);

}  // namespace jitkeep
