// How every CPU kernel is called.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jitkeep {

inline constexpr std::size_t kScratchAlignment = 64;

/// Runs `task(context, i)` for every i below `count`, on any threads, and returns when all are
/// done.
using ParallelFor = void (*)(std::int64_t count, void (*task)(void* context, std::int64_t index),
                             void* context);

/// Returns zero for success. A kernel allocates nothing and keeps no state.
///
///   buffers       element (0, 0, ...) of each result, then each argument, then each capture;
///                 then the start of each slot of its ScratchLayout
///   scalars       the length of each dynamic axis; null if the kernel has none
///   scratch       the start of that layout
///   parallel_for  null to keep the kernel on the calling thread
using KernelEntry = std::int32_t (*)(void* const* buffers, const std::int64_t* scalars,
                                     void* scratch, ParallelFor parallel_for);

}  // namespace jitkeep
