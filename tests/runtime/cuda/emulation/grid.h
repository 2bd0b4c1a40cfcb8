#pragma once

#include <string>

#include "device_code.h"

namespace emulation {

/// Runs a launch to its end, a block at a time, with each thread of the block on a stack of its
/// own. Gives what went wrong, if anything: threads that disagree about a barrier or a shuffle.
/// Only one may run at a time.
std::string run_grid(Kernel kernel, Triple grid, Triple block, void* const* parameters);

}  // namespace emulation
