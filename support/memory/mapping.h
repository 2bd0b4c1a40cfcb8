#pragma once

#include <cstddef>
#include <utility>

#include "support/bytes.h"

namespace jitkeep {

std::size_t page_size();

inline ByteCount whole_pages(ByteCount size) { return {round_up(size.value, page_size())}; }

/// Returns whole pages to the system at once. They stay mapped, and read as zeros.
void discard_pages(void* start, ByteCount size) noexcept;

/// Owns zero-filled, writable pages outside the heap. They take memory only once written.
class Mapping {
 public:
  Mapping() = default;
  explicit Mapping(ByteCount size);
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  char* data() const { return data_; }
  ByteCount size() const { return size_; }

 private:
  char* data_ = nullptr;
  ByteCount size_;
};

}  // namespace jitkeep
