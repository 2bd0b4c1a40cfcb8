#pragma once

#include <filesystem>
#include <map>

#include "cache/bundle/layout.h"
#include "cache/records.h"
#include "support/files/file.h"

namespace jitkeep::bundle {

/// Writes a draft beside the path, which takes its place only when it is whole. Programs that are
/// reading an earlier bundle there go on doing so.
class Writer {
 public:
  explicit Writer(std::filesystem::path path);
  ~Writer();

  /// In any order, and each ID once.
  void add(const Entry& entry);

  /// Gives the file's size.
  ByteCount finish();

 private:
  void append(ByteView bytes);

  const std::filesystem::path path_;
  const std::filesystem::path draft_;
  UniqueFd file_;
  std::uint64_t size_ = 0;
  std::map<EntryId, Slot> slots_;
};

}  // namespace jitkeep::bundle
