#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "runtime/traced/general/general_graph.h"
#include "runtime/traced/run/executable.h"
#include "support/time.h"

namespace jitkeep {

/// Finds out whether a signature that a general kernel serves is better off with its own. It times
/// the calls. Once they have taken twice as long as a compile would, the signature is hot. When its
/// own kernel has come, the two take turns, which is harmless as they give the same bits.
/// Thread-safe.
class Trial {
 public:
  struct Candidate {
    Digest key;
    Executable executable;
  };

  Trial(std::shared_ptr<const GeneralGraph> general, Duration compile_time)
      : general_(std::move(general)), until_hot_(2 * compile_time.count()) {}

  const GeneralGraph& general() const { return *general_; }

  /// Passes an executable to `run`. True for the call that finds the signature hot, and for the one
  /// that ends the trial.
  bool run(const Executable& general, const auto& run) {
    const Phase phase = phase_;
    if (phase == Phase::hot || phase == Phase::over) {
      run(general);
      return false;
    }
    const std::int64_t call = calls_++;
    const bool takes_own = phase == Phase::comparing && call % 2 == 1;
    const Stopwatch running;
    run(takes_own ? own_->executable : general);
    return phase == Phase::cold ? note_cold_call(call, running.elapsed())
                                : note_turn(call, running.elapsed());
  }

  /// Once, after it has become hot.
  void offer(Candidate own);

  bool is_over() const { return phase_ == Phase::over; }
  /// After it is over. Null if the general kernel is the faster.
  const Candidate* winner() const {
    return best_[1].load() < best_[0].load() ? own_.get() : nullptr;
  }

 private:
  enum class Phase : std::uint8_t { cold, hot, comparing, over };

  bool note_cold_call(std::int64_t call, Duration time);
  bool note_turn(std::int64_t call, Duration time);
  bool advance(Phase from, Phase to) { return phase_.compare_exchange_strong(from, to); }

  std::shared_ptr<const GeneralGraph> general_;
  std::unique_ptr<const Candidate> own_;
  std::atomic<Phase> phase_ = Phase::cold;
  std::atomic<std::int64_t> calls_ = 0;
  std::atomic<Duration::rep> until_hot_;
  /// The shortest call of the general kernel, and of the own.
  std::array<std::atomic<Duration>, 2> best_{Duration::max(), Duration::max()};
};

}  // namespace jitkeep
