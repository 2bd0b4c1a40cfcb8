// Times each policy on logs of 100,000 and 1,000,000 accesses, and exits 1 if the time for one
// access grows too much. The longer log also has ten times the keys, and ten times the room.
#include "policies/replay.h"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <random>

#include "policies/built_in.h"
#include "workload.h"

namespace jitkeep::bench {
namespace {

/// A scan of the entries would give 10. What is above 1 is the heaps' depth and the caches of the
/// CPU.
constexpr double kMostGrowth = 3;

/// Half skewed and half a loop, over a key for every ten accesses.
std::vector<Access> log_of(std::uint32_t length) {
  std::minstd_rand random(length);
  const std::uint32_t keys = length / 10;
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
  Duration least = kForever;
  for (int run = 0; run < 5; ++run) {
    const Stopwatch replaying;
    replay(log, policy, 4_KiB * (log.size() / 10));
    least = std::min(least, replaying.elapsed());
  }
  return static_cast<double>(least.count()) / static_cast<double>(log.size());
}

int compare_lengths() {
  const std::vector<Access> shorter = log_of(100'000);
  const std::vector<Access> longer = log_of(1'000'000);
  Scoreboard board;
  for (const Policy& policy : built_in_policies()) {
    const double before = nanoseconds_for_each_access(shorter, policy);
    const double after = nanoseconds_for_each_access(longer, policy);
    board.target(
        fmt::format("replay of {}: {:.0f} ns an access, then {:.0f}", policy.name(), before, after),
        fmt::format("{:.2f}", after / before), fmt::format("at most {}", kMostGrowth),
        after / before <= kMostGrowth);
  }
  return board.exit_status();
}

}  // namespace
}  // namespace jitkeep::bench

int main() {
  try {
    return jitkeep::bench::compare_lengths();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
