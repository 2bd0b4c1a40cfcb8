#pragma once

#include <array>
#include <csignal>
#include <filesystem>
#include <functional>

#include "support/files/file.h"
#include "support/process/signal_mask.h"

namespace jitkeep::store {

/// Counts on disk the processes that died while they opened and first read a database, so that one
/// which crashes RocksDB cannot do so for ever. A kill says little about the database, and weighs
/// far less. A process makes one attempt at a time.
class OpenAttempt {
 public:
  static constexpr const char* kCountFile = "ATTEMPTS";

  /// An Error is no crash.
  static void run(const std::filesystem::path& folder, const std::function<void()>& open);

  /// Throws ErrorCode::corrupt_data after 4 crashes or 64 kills in a row.
  explicit OpenAttempt(const std::filesystem::path& folder);
  /// Without `survive`, it counts as a crash.
  ~OpenAttempt();

  void survive();

 private:
  static constexpr std::array kCrashes{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};

  std::filesystem::path path_;
  UniqueFd file_;
  std::array<struct sigaction, kCrashes.size()> previous_actions_{};
  // Our threads block every signal, and a blocked crash runs no handler.
  SignalMask unblocked_{SIG_UNBLOCK, signal_set(kCrashes)};
};

}  // namespace jitkeep::store
