#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "support/bytes.h"
#include "support/memory/mapping.h"
#include "support/non_copyable.h"
#include "support/process/fork_safety.h"

namespace jitkeep {

/// Pages for machine code. They come from a few large mappings, so the number of kernels is not
/// bounded by `vm.max_map_count`, and each goes back to the system the moment its kernel is
/// dropped. No page is ever writable and executable at once. Thread-safe.
class CodeArena {
 public:
  /// Owns pages, which are executable once filled. It must not outlive the arena.
  class Block : NonCopyable {
   public:
    Block(CodeArena& arena, ByteCount size);
    ~Block();

    char* data() const { return data_; }
    std::size_t size() const { return size_; }

    /// Once only: lets `write` write the pages, then makes them executable instead.
    void fill(auto&& write) {
      write(data_);
      make_runnable();
    }

   private:
    void make_runnable();

    CodeArena& arena_;
    std::size_t size_;
    char* data_;
    bool runnable_ = false;
  };

 private:
  char* take(std::size_t size);
  void give_back(char* start, std::size_t size);

  void open_window(std::size_t least) REQUIRES(mutex_);
  void close_window() REQUIRES(mutex_);
  void add_chunk(std::size_t size) REQUIRES(mutex_);
  void add_joined_gap(char* start, std::size_t size) REQUIRES(mutex_);
  void add_gap(char* start, std::size_t size) REQUIRES(mutex_);
  void remove_gap(std::map<char*, std::size_t>::iterator gap) REQUIRES(mutex_);

  Mutex mutex_;
  std::vector<Mapping> chunks_ GUARDED_BY(mutex_);
  /// The writable pages that blocks are cut from. Opening many at once leaves each load one
  /// change of protection instead of two, and the cheaper one: it splits no mapping.
  std::span<char> window_ GUARDED_BY(mutex_);
  std::map<char*, std::size_t> gaps_ GUARDED_BY(mutex_);  ///< No two of them touch.
  std::set<std::pair<std::size_t, char*>> gaps_by_size_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep
