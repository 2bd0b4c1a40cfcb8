#pragma once

#include <csignal>
#include <span>

#include "support/non_copyable.h"

namespace jitkeep {

inline sigset_t all_signals() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

inline sigset_t signal_set(std::span<const int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

/// Changes the calling thread's signal mask while it lives. `how` is as for pthread_sigmask.
class SignalMask : NonCopyable {
 public:
  SignalMask(int how, const sigset_t& signals) { pthread_sigmask(how, &signals, &previous_); }
  ~SignalMask() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace jitkeep
