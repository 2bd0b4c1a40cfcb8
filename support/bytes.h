#pragma once

#include <bit>
#include <compare>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <tuple>

namespace jitkeep {

/// Binary data, not text.
using Bytes = std::string;
using ByteView = std::string_view;

ByteView raw_bytes(const auto& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Bytes beyond the end read as zeros.
template <class T>
T read_raw(ByteView bytes, std::size_t offset = 0) {
  T value{};
  if (offset < bytes.size()) bytes.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
  return value;
}

/// An amount of memory or disk.
struct ByteCount {
  std::uint64_t value = 0;

  static constexpr ByteCount unlimited() { return {std::numeric_limits<std::uint64_t>::max()}; }
  static auto fields(auto& self) { return std::tie(self.value); }

  friend constexpr auto operator<=>(ByteCount, ByteCount) = default;
  friend constexpr ByteCount operator+(ByteCount a, ByteCount b) { return {a.value + b.value}; }
  friend constexpr ByteCount operator*(ByteCount a, std::uint64_t n) { return {a.value * n}; }
  friend constexpr ByteCount operator/(ByteCount a, std::uint64_t n) { return {a.value / n}; }
  /// Stops at zero.
  friend constexpr ByteCount operator-(ByteCount a, ByteCount b) {
    return {a.value > b.value ? a.value - b.value : 0};
  }
  constexpr ByteCount& operator+=(ByteCount other) { return *this = *this + other; }
  constexpr ByteCount& operator-=(ByteCount other) { return *this = *this - other; }
};

constexpr ByteCount operator""_KiB(unsigned long long n) { return {n << 10U}; }
constexpr ByteCount operator""_MiB(unsigned long long n) { return {n << 20U}; }
constexpr ByteCount operator""_GiB(unsigned long long n) { return {n << 30U}; }

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Up to the next of `steps` evenly spaced values in each doubling. `steps` is a power of two.
constexpr std::uint64_t round_up_in_steps(std::uint64_t value, std::uint64_t steps) {
  const std::uint64_t step = std::bit_floor(value) / steps;
  return step > 1 ? round_up(value, step) : value;
}

/// What a heap block of this size takes, with the allocator's header and rounding.
constexpr ByteCount heap_cost(std::uint64_t size) {
  return {size == 0 ? 0 : round_up(size + 8, 16)};
}

/// What one element of an unordered container takes, with its link and its share of the buckets.
template <class Table>
constexpr ByteCount hash_node_cost() {
  return heap_cost(sizeof(void*) + sizeof(typename Table::value_type)) +
         ByteCount{2 * sizeof(void*)};
}

}  // namespace jitkeep
