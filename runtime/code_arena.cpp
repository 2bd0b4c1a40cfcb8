#include "runtime/code_arena.h"

#include <sys/mman.h>

#include <algorithm>

#include "support/fail.h"

namespace jitkeep {
namespace {

constexpr ByteCount kChunkSize = 64_MiB;
constexpr int kRunnable = PROT_READ | PROT_EXEC;

}  // namespace

CodeArena::Block::Block(CodeArena& arena, ByteCount size)
    : arena_(arena), size_(whole_pages(size).value), data_(arena.take(size_)) {}

CodeArena::Block::~Block() {
  if (writable_) mprotect(data_, size_, kRunnable);
  discard_pages(data_, {size_});
  arena_.give_back(data_, size_);
}

void CodeArena::Block::allow_writes(bool allow) {
  if (mprotect(data_, size_, allow ? PROT_READ | PROT_WRITE : kRunnable) != 0) {
    fail_errno("change the protection of", "a kernel's pages");
  }
  writable_ = allow;
}

char* CodeArena::take(std::size_t size) {
  const std::scoped_lock lock(mutex_);
  if (gaps_by_size_.empty() || gaps_by_size_.rbegin()->first < size) {
    add_chunk(std::max(size, kChunkSize.value));
  }
  const auto [room, start] = *gaps_by_size_.lower_bound({size, nullptr});
  remove_gap(gaps_.find(start));
  if (room > size) add_gap(start + size, room - size);
  return start;
}

void CodeArena::give_back(char* start, std::size_t size) {
  const std::scoped_lock lock(mutex_);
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
  if (mprotect(chunk.data(), size, kRunnable) != 0) fail_errno("make memory executable");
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
