#pragma once

#include <cstddef>
#include <memory>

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

  char* data() const { return pages_.get(); }
  ByteCount size() const { return pages_.get_deleter().size; }

 private:
  struct Unmap {
    ByteCount size;
    void operator()(char* start) const;
  };

  std::unique_ptr<char, Unmap> pages_{nullptr, Unmap{}};
};

}  // namespace jitkeep
