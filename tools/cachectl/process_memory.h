#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>
#include <vector>

#include "analysis/reading.h"
#include "support/files/file.h"

namespace jitkeep::cachectl {

/// Another process's mappings at one moment, and counts of what is in them. It is never stopped.
class ProcessMemory {
 public:
  explicit ProcessMemory(pid_t pid);

  bool has_mapped(std::string_view part_of_path) const;
  GeneratedCode generated_code() const;

  // These give nothing unless we may debug it.

  /// The free blocks of glibc's main heap.
  std::optional<ByteCount> free_heap() const;
  /// In its heaps.
  std::optional<std::uint64_t> count(std::string_view text) const;

 private:
  struct Mapping {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::string permissions;
    std::string path;
  };

  UniqueFd open_memory() const;

  pid_t pid_;
  std::vector<Mapping> mappings_;
};

}  // namespace jitkeep::cachectl
