#pragma once

#include <span>
#include <string>

#include "cachectl/runs.h"

namespace jitkeep::cachectl {

/// In Prometheus's text format. The runtimes of a process are added up.
std::string as_prometheus(const store::DiskTotals& disk, ByteCount store_memory,
                          std::span<const KnownRun> live);

}  // namespace jitkeep::cachectl
