#pragma once

#include <atomic>
#include <memory>

#include "cache/control/registration.h"
#include "cache/disk/client/client.h"

namespace jitkeep {

/// How cachectl sees and tunes a live process. The store passes its commands on, so the process
/// registers with each store that its client connects to. Thread-safe.
class ControlChannel {
 public:
  /// The handler runs on a background thread, until `close`.
  ControlChannel(store::Client& store, store::Registration::CommandHandler handler, Log log);

  /// For a process that may have nothing to store. It tries once, and gives no warning.
  void open();
  /// Has the store take this process's history now, as the process may end without `atexit`.
  void report_now();
  void close() { state_.reset(); }

 private:
  struct State {
    const Duration started = unix_time();
    std::atomic<bool> has_opened = false;
    // Guarded by the client's lock.
    pid_t store_pid = 0;
    std::unique_ptr<store::Registration> registration;
  };

  bool register_process(store::Connection& connection);
  void note_failure(const Error& error) const;

  store::Client& store_;
  const store::Registration::CommandHandler handler_;
  const Log log_;
  PerProcess<State> state_;
};

}  // namespace jitkeep
