#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "analysis/reading.h"
#include "cache/settings/settings.h"

namespace jitkeep::cachectl {

struct Observation {
  std::string program;
  std::vector<Reading> readings;  ///< At least one.
  bool has_ended = false;
  bool links_jitkeep = false;
  Frameworks frameworks{};
};

/// Reads a process's memory for a time, from the kernel and from the process's own counters.
Observation watch_process(const Settings& settings, pid_t pid, Duration time);

}  // namespace jitkeep::cachectl
