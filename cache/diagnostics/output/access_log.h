// The access log, which `cachectl simulate` replays. docs/formats.md describes it.
#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include <jitkeep/policy.h>

#include "support/files/claimed_file.h"
#include "support/log.h"

namespace jitkeep {

/// Writes one. Thread-safe. A fault gives one warning, and ends the log.
///
/// Each line is one system call, so that a program that is killed loses none.
class AccessLog {
 public:
  /// These columns alone mean version 1. Any later version adds a column `version`.
  static constexpr std::string_view kHeader = "key,bytes,compile_ms\n";

  AccessLog(std::filesystem::path path, Log log) : log_(log), path_(std::move(path)) {}

  /// The first opens the file, and overwrites nothing. If that has a writer, ours gets a suffix.
  void write(const EvictionPolicy::Entry& access);

 private:
  void open_or_give_up();
  void begin();
  void append(std::string_view text);
  void give_up(std::string_view reason);

  const Log log_;
  std::once_flag opened_;
  std::filesystem::path path_;
  std::optional<ClaimedFile> file_;
  std::atomic<bool> ended_ = false;
};

}  // namespace jitkeep
