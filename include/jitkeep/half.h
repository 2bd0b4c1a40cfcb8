// Floating-point numbers of 16 bits. They are for storage: convert to float to compute.
#pragma once

#include <bit>
#include <cstdint>

namespace jitkeep {

/// IEEE 754's binary16: 11 significant bits, up to 65504.
class Float16 {
 public:
  Float16() = default;

  /// Rounds to the nearest, and a tie to even.
  constexpr explicit Float16(float value) {
    const auto all = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t size = all & 0x7FFFFFFFU;
    std::uint32_t rounded = (size - 0x38000000U + 0xFFFU + (size >> 13U & 1U)) >> 13U;
    if (size < 0x38800000U) {  // Floats near 0.5 are spaced as subnormal halves are.
      rounded = std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + 0.5F) - 0x3F000000U;
    }
    if (size >= 0x47800000U) rounded = size > 0x7F800000U ? 0x7E00U : 0x7C00U;
    bits_ = static_cast<std::uint16_t>((all >> 16U & 0x8000U) | rounded);
  }

  constexpr operator float() const {
    const std::uint32_t size = bits_ & 0x7FFFU;
    std::uint32_t wide = (size << 13U) + (size >= 0x7C00U ? 0x70000000U : 0x38000000U);
    if (size < 0x400U) wide = std::bit_cast<std::uint32_t>(static_cast<float>(size) * 0x1p-24F);
    return std::bit_cast<float>((bits_ & 0x8000U) << 16U | wide);
  }

 private:
  std::uint16_t bits_ = 0;
};

/// The upper half of a float: 8 significant bits, over the same range.
class BFloat16 {
 public:
  BFloat16() = default;

  /// Rounds to the nearest, and a tie to even.
  constexpr explicit BFloat16(float value) {
    const auto all = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (all & 0x7FFFFFFFU) > 0x7F800000U;
    const std::uint32_t rounded = is_nan ? all | 0x400000U : all + 0x7FFFU + (all >> 16U & 1U);
    bits_ = static_cast<std::uint16_t>(rounded >> 16U);
  }

  constexpr operator float() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16U); }

 private:
  std::uint16_t bits_ = 0;
};

}  // namespace jitkeep
