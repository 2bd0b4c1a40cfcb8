#include "support/machine.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "support/file.h"
#include "support/mapping.h"
#include "support/text.h"
#include "support/units.h"

namespace jitkeep {
namespace {

namespace fs = std::filesystem;

/// Version 1 spells "no limit" as a number just under 2^63.
constexpr std::uint64_t kNoCgroupLimit = std::uint64_t{1} << 62U;

/// A container often sees its own group at the mount's root, so every level is tried.
ByteCount tightest_limit(const fs::path& mount, fs::path group, std::string_view file) {
  ByteCount tightest = ByteCount::unlimited();
  for (;; group = group.parent_path()) {
    const auto limit = parse_count(read_file(mount / group / file).value_or(""));
    if (limit && *limit < kNoCgroupLimit) tightest = std::min(tightest, ByteCount{*limit});
    if (group.empty()) return tightest;
  }
}

struct statfs nearest_filesystem(fs::path path) {
  if (path.is_relative()) path = "." / path;
  struct statfs status{};
  while (statfs(path.c_str(), &status) != 0 && path.has_relative_path()) path = path.parent_path();
  return status;
}

}  // namespace

unsigned usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<unsigned>(std::max(1L, sysconf(_SC_NPROCESSORS_ONLN)));
}

ByteCount cgroup_memory_limit(const fs::path& root) {
  const fs::path mount = root / "sys/fs/cgroup";
  const Bytes memberships = read_file(root / "proc/self/cgroup").value_or("");
  ByteCount limit = ByteCount::unlimited();
  for (const std::string_view line : split(memberships, '\n')) {
    const auto parts = split(line, ':');  // id:controllers:path
    if (parts.size() < 3) continue;
    const fs::path group = fs::path(std::string_view(parts[2].begin(), line.end())).relative_path();
    if (parts[1].empty()) {
      limit = std::min(limit, tightest_limit(mount, group, "memory.max"));
    } else if (std::ranges::count(split(parts[1], ','), "memory") > 0) {
      limit = std::min(limit, tightest_limit(mount / "memory", group, "memory.limit_in_bytes"));
    }
  }
  return limit;
}

ByteCount usable_memory() {
  return std::min(ByteCount{page_size()} * sysconf(_SC_PHYS_PAGES), cgroup_memory_limit());
}

ByteCount resident_bytes(pid_t pid) {
  const Bytes statm = read_file(fmt::format("/proc/{}/statm", pid)).value_or("");
  const auto pages = split(statm, ' ');
  return ByteCount{page_size()} * (pages.size() > 1 ? parse_count(pages[1]).value_or(0) : 0);
}

bool is_stopped(pid_t pid) {
  const Bytes status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  return lowercase(status).find("\nstate:\tt") != Bytes::npos;
}

ByteCount filesystem_size(const fs::path& path) {
  const struct statfs status = nearest_filesystem(path);
  return ByteCount{status.f_blocks} * status.f_bsize;
}

bool on_network_filesystem(const fs::path& path) {
  static constexpr auto kMagics = std::to_array<std::uint32_t>({
      0x00006969,  // NFS
      0xFF534D42,  // CIFS
      0xFE534D42,  // SMB2
      0x0BD00BD0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00C36400,  // Ceph
      0x5346414F,  // AFS
      0xAAD7AAEA,  // PanFS
  });
  return std::ranges::count(kMagics, static_cast<std::uint32_t>(nearest_filesystem(path).f_type)) >
         0;
}

}  // namespace jitkeep
