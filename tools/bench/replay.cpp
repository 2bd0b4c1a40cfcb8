// Times each policy on logs of 100,000 and 1,000,000 accesses, and exits 1 if the time for one
// access grows with the length. It also shows how that time grows with ten times the keys and room,
// where a scan of the entries would give 10.
#include "policies/replay.h"

#include <algorithm>
#include <random>

#include "policies/built_in.h"
#include "workload.h"

namespace jitkeep::bench {
namespace {

constexpr double kMostGrowth = 1.5;

/// Half skewed, and half a loop.
std::vector<Access> log_of(std::uint32_t length, std::uint32_t keys) {
  std::minstd_rand random(length);
  std::vector<Access> log;
  log.reserve(length);
  for (std::uint32_t step = 0; step < length; ++step) {
    const std::uint64_t draw = random() % keys;
    const auto key =
        static_cast<std::uint32_t>(step % 2 == 0 ? draw * draw / keys : step / 2 % keys);
    log.push_back({key, 4_KiB * (1 + key % 7), std::chrono::milliseconds(10 + key % 90)});
  }
  return log;
}

/// The least of five runs, with room for a quarter of the keys.
double nanoseconds_for_each_access(const std::vector<Access>& log, const Policy& policy) {
  const ByteCount limit = 4_KiB * count_keys(log);
  Duration least = kForever;
  for (int run = 0; run < 5; ++run) {
    const Stopwatch replaying;
    replay(log, policy, limit);
    least = std::min(least, replaying.elapsed());
  }
  return static_cast<double>(least.count()) / static_cast<double>(log.size());
}

}  // namespace

void run(Results& results, std::span<char*> /*arguments*/) {
  const std::vector<Access> shorter = log_of(100'000, 10'000);
  const std::vector<Access> longer = log_of(1'000'000, 10'000);
  const std::vector<Access> wider = log_of(1'000'000, 100'000);
  for (const Policy& policy : built_in_policies()) {
    const double before = nanoseconds_for_each_access(shorter, policy);
    const double after = nanoseconds_for_each_access(longer, policy);
    results.at_most(
        fmt::format("replay of {}: {:.0f} ns an access, then {:.0f}", policy.name(), before, after),
        after / before, kMostGrowth);
    print_figure("  with ten times the keys too",
                 fmt::format("{:.2f}", nanoseconds_for_each_access(wider, policy) / before));
  }
}

}  // namespace jitkeep::bench
