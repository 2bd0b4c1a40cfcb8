#include "support/system/machine.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "support/files/file.h"
#include "support/memory/mapping.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

namespace fs = std::filesystem;

/// Version 1 spells "no limit" as a number just under 2^63.
constexpr ByteCount kNoCgroupLimit{std::uint64_t{1} << 62U};

struct CgroupFiles {
  std::array<const char*, 2> limits;  ///< The lower one counts.
  const char* usage;
  std::array<std::string_view, 3> reclaimable;  ///< Lines of memory.stat.
};

constexpr CgroupFiles kVersion1{{"memory.limit_in_bytes", "memory.limit_in_bytes"},
                                "memory.usage_in_bytes",
                                {"total_active_file", "total_inactive_file"}};
constexpr CgroupFiles kVersion2{{"memory.max", "memory.high"},
                                "memory.current",
                                {"active_file", "inactive_file", "slab_reclaimable"}};

ByteCount number_in(const fs::path& file, ByteCount otherwise) {
  return {parse_count(read_file(file).value_or("")).value_or(otherwise.value)};
}

ByteCount used_without_reclaimable(const fs::path& group, const CgroupFiles& files) {
  ByteCount used = number_in(group / files.usage, {});
  const Bytes statistics = read_file(group / "memory.stat").value_or("");
  for (const std::string_view line : split(statistics, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() == 2 && std::ranges::count(files.reclaimable, words[0]) > 0) {
      used -= {parse_count(words[1]).value_or(0)};
    }
  }
  return used;
}

struct Group {
  fs::path folder;
  bool is_version_1;
};

/// This process's groups for one controller, and their ancestors. A container often sees its own
/// group at the mount's root, so every level counts.
std::vector<Group> groups_of(const fs::path& root, std::string_view controller) {
  const fs::path mount = root / "sys/fs/cgroup";
  const Bytes memberships = read_file(root / "proc/self/cgroup").value_or("");
  std::vector<Group> found;
  for (const std::string_view line : split(memberships, '\n')) {
    const auto parts = split(line, ':');  // id:controllers:path
    if (parts.size() < 3) continue;
    const bool is_version_1 = !parts[1].empty();
    if (is_version_1 && std::ranges::count(split(parts[1], ','), controller) == 0) continue;
    fs::path group = fs::path(std::string_view(parts[2].begin(), line.end())).relative_path();
    for (;; group = group.parent_path()) {
      found.push_back({(is_version_1 ? mount / controller : mount) / group, is_version_1});
      if (group.empty()) break;
    }
  }
  return found;
}

/// Rounded up. Nothing if it has no quota.
std::optional<std::uint64_t> quota_in_cores(const Group& group) {
  const auto read = [&](const char* file) { return read_file(group.folder / file).value_or(""); };
  const Bytes text = group.is_version_1 ? read("cpu.cfs_quota_us") + " " + read("cpu.cfs_period_us")
                                        : read("cpu.max");
  const auto words = split(text, ' ');
  if (words.size() != 2) return std::nullopt;
  const std::uint64_t quota = parse_count(words[0]).value_or(0);
  const std::uint64_t period = parse_count(words[1]).value_or(0);
  return quota > 0 && period > 0 ? std::optional((quota - 1) / period + 1) : std::nullopt;
}

struct statfs nearest_filesystem(fs::path path) {
  if (path.is_relative()) path = "." / path;
  struct statfs status{};
  while (statfs(path.c_str(), &status) != 0 && path.has_relative_path()) path = path.parent_path();
  return status;
}

}  // namespace

unsigned usable_cores(const fs::path& root) {
  cpu_set_t allowed;
  std::uint64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                            ? CPU_COUNT(&allowed)
                            : std::max(1L, sysconf(_SC_NPROCESSORS_ONLN));
  for (const Group& group : groups_of(root, "cpu"))
    cores = std::min(cores, quota_in_cores(group).value_or(cores));
  return static_cast<unsigned>(cores);
}

std::vector<Cgroup> limited_cgroups(const fs::path& root) {
  std::vector<Cgroup> found;
  for (const auto& [folder, is_version_1] : groups_of(root, "memory")) {
    const CgroupFiles& files = is_version_1 ? kVersion1 : kVersion2;
    ByteCount limit = kNoCgroupLimit;
    for (const char* const file : files.limits)
      limit = std::min(limit, number_in(folder / file, limit));
    if (limit < kNoCgroupLimit)
      found.push_back({.limit = limit, .used = used_without_reclaimable(folder, files)});
  }
  return found;
}

ByteCount tightest_limit(std::span<const Cgroup> groups) {
  return groups.empty() ? ByteCount::unlimited()
                        : std::ranges::min(groups, {}, &Cgroup::limit).limit;
}

ByteCount usable_memory() {
  return std::min(ByteCount{page_size()} * sysconf(_SC_PHYS_PAGES), cgroup_memory_limit());
}

Bytes proc_file(pid_t pid, std::string_view name) {
  return read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

std::optional<ByteCount> size_after(std::string_view text, std::string_view name) {
  const std::size_t start = text.find(name);
  if (start == std::string_view::npos) return std::nullopt;
  text.remove_prefix(start + name.size());
  return 1_KiB * parse_count(text.substr(0, text.find("kB"))).value_or(0);
}

ByteCount resident_bytes(pid_t pid) {
  const Bytes statm = proc_file(pid, "statm");
  const auto pages = split(statm, ' ');
  return ByteCount{page_size()} * (pages.size() > 1 ? parse_count(pages[1]).value_or(0) : 0);
}

ByteCount status_size(std::string_view field) {
  return size_after(proc_file(getpid(), "status"), fmt::format("\n{}:", field))
      .value_or(ByteCount{});
}

// Before glibc 2.33 there is only `mallinfo`, whose counts wrap around at 4 GiB.
HeapUsage heap_usage() {
  const auto ask = []<class Count>(void* function, Count /*type*/) {
    const auto counts = reinterpret_cast<std::array<Count, 10> (*)()>(function)();
    return HeapUsage{.used = counts[7], .free = counts[8]};
  };
  void* const wide = dlsym(RTLD_DEFAULT, "mallinfo2");
  return wide != nullptr ? ask(wide, std::size_t{}) : ask(dlsym(RTLD_DEFAULT, "mallinfo"), 0U);
}

bool is_stopped(pid_t pid) {
  return lowercase(proc_file(pid, "status")).find("\nstate:\tt") != Bytes::npos;
}

ByteCount filesystem_size(const fs::path& path) {
  const struct statfs status = nearest_filesystem(path);
  return ByteCount{status.f_blocks} * status.f_bsize;
}

bool on_fuse_or_9p(const fs::path& path) {
  constexpr int kFuse = 0x65735546;  // Also virtiofs.
  constexpr int k9p = 0x01021997;
  const auto type = nearest_filesystem(path).f_type;
  return type == kFuse || type == k9p;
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
             0 ||
         on_fuse_or_9p(path);
}

}  // namespace jitkeep
