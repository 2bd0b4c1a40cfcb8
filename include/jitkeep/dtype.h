#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <jitkeep/half.h>

namespace jitkeep {

/// The values are part of every key: add new ones at the end.
enum class DType : std::uint8_t { boolean, i32, i64, f32, f64, f16, bf16 };

/// A C++ type that an array can hold.
template <class T>
concept Element = std::same_as<T, bool> || std::same_as<T, float> || std::same_as<T, double> ||
                  std::same_as<T, Float16> || std::same_as<T, BFloat16> ||
                  (std::signed_integral<T> && (sizeof(T) == 4 || sizeof(T) == 8));

template <Element T>
inline constexpr DType dtype_of = std::same_as<T, bool>       ? DType::boolean
                                  : std::same_as<T, float>    ? DType::f32
                                  : std::same_as<T, double>   ? DType::f64
                                  : std::same_as<T, Float16>  ? DType::f16
                                  : std::same_as<T, BFloat16> ? DType::bf16
                                  : sizeof(T) == 4            ? DType::i32
                                                              : DType::i64;

/// Stored in 16 bits, and computed with in f32.
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

/// Bytes in one element.
constexpr std::size_t size_of(DType dtype) {
  if (dtype == DType::boolean) return 1;
  if (is_half(dtype)) return 2;
  return dtype == DType::i32 || dtype == DType::f32 ? 4 : 8;
}

constexpr bool is_floating(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f64 || is_half(dtype);
}

constexpr std::string_view name_of(DType dtype) {
  switch (dtype) {
    case DType::boolean: return "bool";
    case DType::i32: return "i32";
    case DType::i64: return "i64";
    case DType::f32: return "f32";
    case DType::f64: return "f64";
    case DType::f16: return "f16";
    case DType::bf16: return "bf16";
  }
  return "unknown";
}

}  // namespace jitkeep
