#pragma once

#include <atomic>
#include <functional>

#include "cache/disk/client/connection.h"
#include "support/threads/background_runner.h"

namespace jitkeep::store {

/// For later registrations, in place of the executable's name: a script's, for example.
void set_program_name(std::string name);

/// Lists this process with the store, and handles its commands on a background thread. When it
/// ends, or the program exits, the store gets a last Status.
class Registration {
 public:
  /// Runs on the background thread, until the destructor returns.
  using CommandHandler = std::function<Status(const Command&)>;

  Registration(Connection connection, Duration started, CommandHandler handle_command);
  ~Registration();

  /// False once the store has gone.
  bool alive() const { return !channel_.hung_up(); }

 private:
  static void unregister_at_exit();
  void unregister();
  void serve();
  void answer(const Command& command, bool is_last);

  const pid_t pid_;
  const CommandHandler handle_command_;
  Channel channel_;
  std::uint64_t journal_hash_ = 0;
  std::atomic<bool> is_closing_ = false;
  BackgroundRunner runner_{"jitkeep-report"};  ///< Last: it waits for `serve`.
};

}  // namespace jitkeep::store
