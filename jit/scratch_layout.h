#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "jit/graph/extent.h"
#include "jit/kernel_convention.h"

namespace jitkeep {

/// How a kernel's scratch memory divides. It starts with a fixed part. Each call lays out the slots
/// after that, as a formula for every position would grow with the square of the program.
struct ScratchLayout {
  ByteCount fixed{};
  /// The sizes in bytes of the buffers that take each slot in turn, over the dynamic lengths.
  std::vector<Extents> slots{};

  bool is_empty() const { return fixed == ByteCount{} && slots.empty(); }

  /// Tells `place` the offset of each slot in order, and gives the size of the whole.
  ByteCount lay_out(std::span<const std::int64_t> lengths, const auto& place) const {
    constexpr auto kAlignment = static_cast<std::int64_t>(kScratchAlignment);
    if (slots.empty()) return fixed;
    Extent end = static_cast<std::int64_t>(fixed.value);  // An Extent checks for overflow.
    for (const Extents& sizes : slots) {
      end = end.divided_up(kAlignment) * kAlignment;
      place(end.evaluate({}));
      std::int64_t largest = 0;
      for (const Extent& size : sizes) largest = std::max(largest, size.evaluate(lengths));
      end += largest;
    }
    return {static_cast<std::uint64_t>(end.evaluate({}))};
  }

  ByteCount heap_bytes() const {
    ByteCount total = heap_cost(slots.capacity() * sizeof(Extents));
    for (const Extents& sizes : slots) total += heap_bytes_of(sizes);
    return total;
  }

  static auto fields(auto& self) { return std::tie(self.fixed, self.slots); }
};

}  // namespace jitkeep
