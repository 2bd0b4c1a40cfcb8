// A strict stand-in for libcuda.so.1, with an sm_80 and an sm_90 device.
//
// Work runs as late as CUDA allows: only when something waits for it. Whatever the real driver
// leaves undefined, or jitkeep promises never to do, is noted as a complaint.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "../emulation/device_code.h"

#pragma GCC visibility push(default)
namespace driver_double {

/// Gives the host's build of a kernel, when a launch of it is about to run. With none, launches
/// hold what they use and compute nothing.
using KernelFinder =
    std::function<emulation::Kernel(std::string_view cubin, const std::string& symbol)>;
void find_kernels_with(KernelFinder finder);

/// Since it was last called.
std::vector<std::string> take_complaints();

/// Of each device. Modules and allocations count against it.
void set_memory(std::size_t bytes);

/// One below that of cuda.h loads no module, unless it is told to.
void set_version(int version, bool loads_any_code = false);

/// As for a stream of another context.
void refuse_event_records(bool refuses);

/// Runs the destructors of the user objects that have died, on a thread of the driver's. No call of
/// CUDA waits for them.
void run_callbacks();

struct Counts {
  std::size_t modules = 0;  ///< Loaded now.
  std::size_t loads = 0;
  std::size_t unloads = 0;
  std::size_t failed_loads = 0;
  std::size_t allocations = 0;
  std::size_t frees = 0;
  std::size_t bytes_in_use = 0;
  std::size_t unfinished_work = 0;
  std::size_t events = 0;
};
Counts counts();

}  // namespace driver_double
#pragma GCC visibility pop
