#pragma once

#include <span>

namespace jitkeep {

inline void flip_bit(std::span<char> bytes, std::size_t bit) {
  bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1U << bit % 8));
}

/// Tries each bit in turn, and leaves the one flipped that makes `is_intact` true, if any.
bool undo_bit_flip(std::span<char> bytes, const auto& is_intact) {
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    flip_bit(bytes, bit);
    if (is_intact()) return true;
    flip_bit(bytes, bit);
  }
  return false;
}

}  // namespace jitkeep
