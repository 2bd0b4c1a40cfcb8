// What the operating system says about this machine and its processes.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace jitkeep {

/// Cores that this process may run on, or its cgroup's quota if that is less.
unsigned usable_cores(const std::filesystem::path& root = "/");

struct Cgroup {
  ByteCount limit;
  ByteCount used;  ///< By all its processes, without the caches that the kernel can drop.
};

/// Those that have a memory limit, of this process's cgroup (v1 or v2) and its ancestors.
std::vector<Cgroup> limited_cgroups(const std::filesystem::path& root = "/");

ByteCount tightest_limit(std::span<const Cgroup> groups);

inline ByteCount cgroup_memory_limit(const std::filesystem::path& root = "/") {
  return tightest_limit(limited_cgroups(root));
}

/// Physical memory, or the cgroup's limit if that is less.
ByteCount usable_memory();

/// A file of /proc/PID. It is empty if the process is gone.
Bytes proc_file(pid_t pid, std::string_view name);

/// Of a line of such a file, as in "RssAnon:   120 kB".
std::optional<ByteCount> size_after(std::string_view text, std::string_view name);

/// The resident set of a process; zero if it is gone.
ByteCount resident_bytes(pid_t pid);

/// A size in this process's /proc/self/status, such as "VmHWM"; zero if there is no such field.
ByteCount status_size(std::string_view field);

/// In bytes, as glibc's allocator counts them.
struct HeapUsage {
  std::size_t used = 0;
  std::size_t free = 0;
};
HeapUsage heap_usage();

/// Whether a signal or a debugger has stopped the process.
bool is_stopped(pid_t pid);

/// Size of the filesystem that holds `path`, or would hold it if it were created.
ByteCount filesystem_size(const std::filesystem::path& path);

bool on_fuse_or_9p(const std::filesystem::path& path);

/// Also on FUSE and 9p, where another host may have the same files.
bool on_network_filesystem(const std::filesystem::path& path);

}  // namespace jitkeep
