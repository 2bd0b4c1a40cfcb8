#pragma once

#include <atomic>
#include <functional>
#include <future>

#include "cache/disk/client/connection.h"

namespace jitkeep::store {

/// For later registrations, in place of the executable's name: a script's, for example.
void set_program_name(std::string name);

/// Lists this process with the store, and obeys its commands on a background thread. That is how
/// cachectl sees and tunes live processes. When it ends, or the program exits, the store gets a
/// last Status.
class Registration {
 public:
  /// Runs on the background thread, until the destructor returns.
  using CommandHandler = std::function<Status(const Command&)>;

  Registration(Connection connection, Duration started, CommandHandler handle_command);
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration();

  /// False once the store has gone.
  bool alive() const { return !channel_.hung_up(); }

 private:
  static void take_leave_at_exit();
  void take_leave();
  void serve();
  void answer(const Command& command, bool is_last);

  const pid_t pid_;
  const CommandHandler handle_command_;
  Channel channel_;
  std::uint64_t journal_hash_ = 0;
  std::atomic<bool> leaving_ = false;
  std::future<void> served_;
};

}  // namespace jitkeep::store
