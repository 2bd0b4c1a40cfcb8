#pragma once

#include <string>

#include <jitkeep/jitkeep.h>

namespace jitkeep::test {

/// Entries that need no compiler.
class Blobs {
 public:
  explicit Blobs(const Runtime& runtime, std::size_t size = 10'000,
                 const std::string& name = "blobs")
      : cache_(runtime, name, {.size = [](const std::string& blob) { return blob.size(); }}),
        size_(size) {}

  /// Says whether it was a hit.
  bool use(int number) const {
    bool hit = true;
    cache_.get_or_build(number, [&] {
      hit = false;
      return std::string(size_, 'x');
    });
    return hit;
  }

  /// Gives the number of hits.
  int use_range(int first, int end) const {
    int hits = 0;
    for (int number = first; number < end; ++number) hits += use(number) ? 1 : 0;
    return hits;
  }

  void clear() const { cache_.clear(); }

 private:
  Cache<int, std::string> cache_;
  std::size_t size_;
};

}  // namespace jitkeep::test
