// What the operating system says about this machine and its processes.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include "support/bytes.h"

namespace jitkeep {

/// Cores that this process may run on.
unsigned usable_cores();

/// The tightest memory limit of this process's cgroup (v1 or v2) and its ancestors.
ByteCount cgroup_memory_limit(const std::filesystem::path& root = "/");

/// Physical memory, or the cgroup's limit if that is less.
ByteCount usable_memory();

/// The resident set of a process; zero if it is gone.
ByteCount resident_bytes(pid_t pid);

/// Whether a signal or a debugger has stopped the process.
bool is_stopped(pid_t pid);

/// Size of the filesystem that holds `path`, or would hold it if it were created.
ByteCount filesystem_size(const std::filesystem::path& path);

bool on_network_filesystem(const std::filesystem::path& path);

}  // namespace jitkeep
