// What the four workloads share: their command line, and their table of time and memory.
#pragma once

#include <unistd.h>

#include <charconv>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <exception>
#include <fstream>
#include <string_view>

#include <jitkeep/jitkeep.h>

namespace jk = jitkeep;

class Progress {
 public:
  Progress(const char* unit, const char* measure) {
    std::printf("%8s %9s %10s %8s %12s %11s %12s\n", unit, "compiles", "compile_s", "run_s",
                "resident_MB", "helpers_MB", measure);
  }

  /// Times are since the last row. Run time is this process's on the CPU, and compilers are others.
  void row(int count, double measure) {
    const jk::Stats stats = jk::stats();
    const std::chrono::duration<double> compiling = stats.compile_time - compiled_;
    std::printf("%8d %9lu %10.3f %8.3f %12.3f %11.1f %12.4f\n", count, stats.compiles,
                compiling.count(), static_cast<double>(std::clock() - ran_) / CLOCKS_PER_SEC,
                resident_bytes() / 1e6,
                static_cast<double>(stats.worker_bytes + stats.store_bytes) / 1e6, measure);
    std::fflush(stdout);
    compiled_ = stats.compile_time;
    ran_ = std::clock();
  }

 private:
  static double resident_bytes() {
    double mapped = 0;
    double resident = 0;
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    return resident * static_cast<double>(sysconf(_SC_PAGESIZE));
  }

  std::chrono::nanoseconds compiled_{};
  std::clock_t ran_ = 0;
};

/// Runs `workload(count)`, with the count from the command line. It says whether it succeeded.
inline int run_workload(int argc, char** argv, int count, bool (*workload)(int)) {
  const std::string_view given = argc > 1 ? argv[1] : "";
  const auto [end, problem] = std::from_chars(given.begin(), given.end(), count);
  if (argc > 2 || (argc == 2 && (problem != std::errc() || end != given.end())) || count < 1) {
    std::fprintf(stderr, "usage: %s [COUNT]   the rounds, batches or epochs to run\n", argv[0]);
    return 2;
  }
  try {
    return workload(count) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
