#include "runtime/traced/general/trial.h"

#include <algorithm>

namespace jitkeep {
namespace {

/// One long call, or one that was descheduled, does not say that more will come.
constexpr std::int64_t kFewestHotCalls = 8;
constexpr std::int64_t kTurns = 64;

}  // namespace

bool Trial::note_cold_call(std::int64_t call, Duration time) {
  return (until_hot_ -= time.count()) <= 0 && call + 1 >= kFewestHotCalls &&
         advance(Phase::cold, Phase::hot);
}

void Trial::offer(Candidate own) {
  own_ = std::make_unique<const Candidate>(std::move(own));
  calls_ = 0;
  phase_ = Phase::comparing;
}

// Threads that race may lose a sample, which costs nothing.
bool Trial::note_turn(std::int64_t call, Duration time) {
  std::atomic<Duration>& best = best_.at(call % 2);
  best = std::min(best.load(), time);
  return call + 1 >= kTurns && advance(Phase::comparing, Phase::over);
}

}  // namespace jitkeep
