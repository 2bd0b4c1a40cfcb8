#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "support/bytes.h"
#include "support/mapping.h"

namespace jitkeep {

/// Pages for machine code. They come from a few large mappings, so the number of kernels is not
/// bounded by `vm.max_map_count`, and each goes back to the system the moment its kernel is
/// dropped. No page is ever writable and executable at once. Thread-safe.
class CodeArena {
 public:
  /// Owns executable pages. It must not outlive the arena.
  class Block {
   public:
    Block(CodeArena& arena, ByteCount size);
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block();

    char* data() const { return data_; }

    /// Makes the pages writable while `write` runs.
    void fill(auto&& write) {
      allow_writes(true);
      write(data_);
      allow_writes(false);
    }

   private:
    void allow_writes(bool allow);

    CodeArena& arena_;
    std::size_t size_;
    char* data_;
    bool writable_ = false;
  };

 private:
  char* take(std::size_t size);
  void give_back(char* start, std::size_t size);

  // These need the lock.
  void add_chunk(std::size_t size);
  void add_gap(char* start, std::size_t size);
  void remove_gap(std::map<char*, std::size_t>::iterator gap);

  std::mutex mutex_;
  std::vector<Mapping> chunks_;
  std::map<char*, std::size_t> gaps_;  ///< No two of them touch.
  std::set<std::pair<std::size_t, char*>> gaps_by_size_;
};

}  // namespace jitkeep
