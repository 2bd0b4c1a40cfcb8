#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "support/non_copyable.h"

namespace jitkeep {

/// Room for a number of plain values that is known up front; on the stack unless it is unusual.
template <class T>
class SmallBuffer : NonCopyable {
 public:
  explicit SmallBuffer(std::size_t capacity) {
    if (capacity <= inline_.size()) return;
    spilled_.resize(capacity);
    begin_ = end_ = spilled_.data();
  }

  void push_back(T value) { *end_++ = value; }
  std::span<T> items() { return {begin_, end_}; }
  std::span<const T> items() const { return {begin_, end_}; }

 private:
  std::array<T, 48> inline_;  // Not zeroed: that would show in a warm call.
  std::vector<T> spilled_;
  T* begin_ = inline_.data();
  T* end_ = begin_;
};

}  // namespace jitkeep
