// The access log, which `cachectl simulate` replays. docs/formats.md describes it.
#pragma once

#include <atomic>
#include <filesystem>
#include <string_view>

#include <jitkeep/policy.h>

#include "support/file.h"
#include "support/fork_safety.h"
#include "support/log.h"

namespace jitkeep {

/// Writes one. Thread-safe. A fault gives one warning, and ends the log.
///
/// Each line is one system call, so that a program that is killed loses none.
class AccessLog {
 public:
  /// These columns alone mean version 1. Any later version adds a column `version`.
  static constexpr std::string_view kHeader = "key,bytes,compile_ms\n";

  /// Overwrites nothing. If the file has a writer, this one's gets a suffix.
  AccessLog(const std::filesystem::path& path, Log log);

  void write(const EvictionPolicy::Entry& access);

 private:
  void open_first_free(const std::filesystem::path& wanted);
  void begin();
  void append(std::string_view text);
  void give_up(std::string_view reason);

  const Log log_;
  std::filesystem::path path_;
  UniqueFd file_;
  KeptFromForks unshared_lock_;
  std::atomic<bool> ended_ = false;
};

}  // namespace jitkeep
