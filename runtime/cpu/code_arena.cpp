#include "runtime/cpu/code_arena.h"

#include <sys/mman.h>

#include <algorithm>

#include "support/fail.h"

namespace jitkeep {
namespace {

constexpr ByteCount kChunkSize = 64_MiB;
constexpr ByteCount kWindowSize = 64_KiB;
constexpr int kRunnable = PROT_READ | PROT_EXEC;

void protect(char* start, std::size_t size, int protection) {
  if (mprotect(start, size, protection) != 0) fail_errno("change the protection of", "code pages");
}

}  // namespace

CodeArena::Block::Block(CodeArena& arena, ByteCount size)
    : arena_(arena), size_(whole_pages(size).value), data_(arena.take(size_)) {}

CodeArena::Block::~Block() {
  if (!runnable_) mprotect(data_, size_, kRunnable);
  discard_pages(data_, {size_});
  arena_.give_back(data_, size_);
}

void CodeArena::Block::make_runnable() {
  protect(data_, size_, kRunnable);
  runnable_ = true;
}

char* CodeArena::take(std::size_t size) {
  const MutexLock lock(mutex_);
  if (window_.size() < size) {
    close_window();
    open_window(size);
  }
  return std::exchange(window_, window_.subspan(size)).data();
}

void CodeArena::give_back(char* start, std::size_t size) {
  const MutexLock lock(mutex_);
  add_joined_gap(start, size);
}

void CodeArena::open_window(std::size_t least) {
  if (gaps_by_size_.empty() || gaps_by_size_.rbegin()->first < least) {
    add_chunk(std::max(least, kChunkSize.value));
  }
  // The tightest gap that holds a whole window, or else the largest.
  const std::size_t size =
      std::min(std::max(least, kWindowSize.value), gaps_by_size_.rbegin()->first);
  const auto [room, start] = *gaps_by_size_.lower_bound({size, nullptr});
  protect(start, size, PROT_READ | PROT_WRITE);
  remove_gap(gaps_.find(start));
  if (room > size) add_gap(start + size, room - size);
  window_ = {start, size};
}

void CodeArena::close_window() {
  if (window_.empty()) return;
  protect(window_.data(), window_.size(), kRunnable);
  add_joined_gap(window_.data(), window_.size());
  window_ = {};
}

void CodeArena::add_joined_gap(char* start, std::size_t size) {
  if (const auto next = gaps_.find(start + size); next != gaps_.end()) {
    size += next->second;
    remove_gap(next);
  }
  if (const auto next = gaps_.lower_bound(start); next != gaps_.begin()) {
    if (const auto previous = std::prev(next); previous->first + previous->second == start) {
      start = previous->first;
      size += previous->second;
      remove_gap(previous);
    }
  }
  add_gap(start, size);
}

void CodeArena::add_chunk(std::size_t size) {
  Mapping chunk({size});
  // Linux rejoins neighbouring pages into one mapping only if they share the bookkeeping that the
  // first write creates. Written before it is ever split, the chunk stays one mapping.
  *static_cast<volatile char*>(chunk.data()) = 0;
  discard_pages(chunk.data(), {page_size()});
  protect(chunk.data(), size, kRunnable);
  add_gap(chunks_.emplace_back(std::move(chunk)).data(), size);
}

void CodeArena::add_gap(char* start, std::size_t size) {
  gaps_.emplace(start, size);
  gaps_by_size_.emplace(size, start);
}

void CodeArena::remove_gap(std::map<char*, std::size_t>::iterator gap) {
  gaps_by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

}  // namespace jitkeep
