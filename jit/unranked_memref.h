#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

namespace jitkeep {

/// How MLIR's code passes a memref of unknown rank.
struct UnrankedMemref {
  std::int64_t rank;
  const std::int64_t* descriptor;  ///< Two pointers, the offset, the lengths and the strides.

  template <class T>
  T* base() const {
    return std::bit_cast<T*>(descriptor[1]);
  }
  std::int64_t offset() const { return descriptor[2]; }
  std::span<const std::int64_t> lengths() const { return {descriptor + 3, descriptor + 3 + rank}; }
  std::span<const std::int64_t> strides() const {
    return {descriptor + 3 + rank, descriptor + 3 + 2 * rank};
  }
};

/// Gives `visit` each element's distance from the base, in both. False if the shapes differ.
bool for_each_pair(const UnrankedMemref& one, const UnrankedMemref& other, const auto& visit) {
  if (!std::ranges::equal(one.lengths(), other.lengths())) return false;
  const auto from_axis = [&](const auto& self, std::int64_t axis, std::int64_t in_one,
                             std::int64_t in_other) -> void {
    if (axis == one.rank) {
      visit(in_one, in_other);
      return;
    }
    for (std::int64_t i = 0; i < one.lengths()[axis]; ++i)
      self(self, axis + 1, in_one + i * one.strides()[axis], in_other + i * other.strides()[axis]);
  };
  from_axis(from_axis, 0, one.offset(), other.offset());
  return true;
}

}  // namespace jitkeep
