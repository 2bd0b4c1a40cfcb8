#pragma once

#include <optional>

#include <jitkeep/events.h>

#include "support/files/claimed_file.h"
#include "support/log.h"

namespace jitkeep {

/// Writes events in Chrome's trace format, for JITKEEP_TIMELINE. The file is whole JSON after each
/// of them. A fault gives one warning, and ends it. Thread-safe.
class Timeline {
 public:
  Timeline(std::filesystem::path path, Log log) : path_(std::move(path)), log_(log) {}

  /// The first opens the file, and adds to a timeline of this run of the program. It may replace
  /// that of an earlier run, but nothing else.
  void add(const Event& event);

 private:
  void begin() REQUIRES(mutex_);
  void append(const std::string& text) REQUIRES(mutex_);

  const std::filesystem::path path_;
  const Log log_;
  PlainMutex mutex_;
  std::optional<ClaimedFile> file_ GUARDED_BY(mutex_);
  std::uint64_t end_of_events_ GUARDED_BY(mutex_) = 0;
  bool ended_ GUARDED_BY(mutex_) = false;
};

}  // namespace jitkeep
