#include "cache/disk/resource_limits.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "support/files/file.h"

namespace jitkeep::store {
namespace {

struct Ulimit {
  int resource;
  rlim_t ample;
};

constexpr auto kUlimits = std::to_array<Ulimit>({{RLIMIT_AS, RLIM_INFINITY},
                                                 {RLIMIT_CPU, RLIM_INFINITY},
                                                 {RLIMIT_DATA, RLIM_INFINITY},
                                                 {RLIMIT_FSIZE, RLIM_INFINITY},
                                                 {RLIMIT_NOFILE, 4096},
                                                 {RLIMIT_NPROC, 4096},
                                                 {RLIMIT_STACK, (2_MiB).value}});
constexpr int kIdleNiceness = 20;

void raise_ulimits() {
  for (const auto& [resource, ample] : kUlimits) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
  // glibc has taken the size of a thread's stack from the ulimit, however small or large.
  pthread_attr_t threads;
  pthread_attr_init(&threads);
  pthread_attr_setstacksize(&threads, (2_MiB).value);
  pthread_setattr_default_np(&threads);
  pthread_attr_destroy(&threads);
}

void reset_scheduling() {
  const sched_param usual{};
  sched_setscheduler(0, SCHED_OTHER, &usual);
  cpu_set_t every_core;
  std::memset(&every_core, 0xFF, sizeof every_core);
  sched_setaffinity(0, sizeof every_core, &every_core);
  constexpr int kOfAProcess = 1;  // IOPRIO_WHO_PROCESS, which glibc lacks.
  syscall(SYS_ioprio_set, kOfAProcess, 0, 0);
}

}  // namespace

ResourceLimits ResourceLimits::of_this_thread() {
  ResourceLimits own;
  for (const auto& [resource, ample] : kUlimits) {
    rlimit limit{};
    getrlimit(resource, &limit);
    own.amounts.push_back(std::min(limit.rlim_max, ample));
  }
  const int niceness =
      sched_getscheduler(0) == SCHED_IDLE ? kIdleNiceness : getpriority(PRIO_PROCESS, 0);
  own.amounts.push_back(kIdleNiceness - std::max(niceness, 0));
  return own;
}

ResourceLimits ResourceLimits::ample() {
  ResourceLimits most;
  for (const Ulimit& limit : kUlimits) most.amounts.push_back(limit.ample);
  most.amounts.push_back(kIdleNiceness);
  return most;
}

bool ResourceLimits::exceeds(const ResourceLimits& other) const {
  return amounts != other.amounts &&
         std::ranges::equal(amounts, other.amounts, std::greater_equal());
}

void lift_inherited_limits() {
  raise_ulimits();
  reset_scheduling();
  write_all(UniqueFd(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)), "0");
}

}  // namespace jitkeep::store
