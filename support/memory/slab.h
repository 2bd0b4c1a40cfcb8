// Memory for the cache's small, long-lived records.
//
// In malloc's heap they would lie among the program's own blocks and our short-lived ones, and
// each side would keep the other's pages from the system. Here a page holds records of one size
// only, and goes back as soon as it is empty. Thread-safe.
#pragma once

#include <cstddef>
#include <functional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace jitkeep {

/// Aligned to 16 bytes. Large sizes are passed on to `operator new`.
void* slab_allocate(std::size_t size);
void slab_free(void* block, std::size_t size) noexcept;

/// One empty page of each size is kept for reuse. This returns those to the system, and what
/// malloc holds free.
void return_free_memory();

template <class T>
struct SlabAllocator {
  using value_type = T;

  SlabAllocator() = default;
  template <class Other>
  SlabAllocator(const SlabAllocator<Other>& /*other*/) {}

  // NOLINTBEGIN(bugprone-sizeof-expression): T is a pointer for a table's buckets.
  T* allocate(std::size_t count) { return static_cast<T*>(slab_allocate(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) {
    slab_free(static_cast<void*>(block), count * sizeof(T));
  }
  // NOLINTEND(bugprone-sizeof-expression)

  friend bool operator==(const SlabAllocator&, const SlabAllocator&) = default;
};

template <class T>
using SlabVector = std::vector<T, SlabAllocator<T>>;

template <class Key, class Value>
using SlabMap = std::unordered_map<Key, Value, std::hash<Key>, std::equal_to<>,
                                   SlabAllocator<std::pair<const Key, Value>>>;

/// A table keeps its buckets when it empties. Call this after erasing, so that they follow its
/// size.
void shrink_buckets(auto& table) {
  if (table.bucket_count() > 3 * table.size() + 16) table.rehash(table.size() * 3 / 2);
}

}  // namespace jitkeep
