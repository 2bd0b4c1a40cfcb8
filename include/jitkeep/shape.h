#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <type_traits>

#include <jitkeep/export.h>

namespace jitkeep {

namespace detail {

template <class T>
concept Integer = (std::integral<T> && !std::same_as<T, bool>) ||
                  (std::is_enum_v<T> && std::convertible_to<T, std::int64_t>);

}  // namespace detail

inline constexpr std::size_t kMaxRank = 8;

/// The length of an axis. That of a dynamic axis is not known while a function is traced, but it
/// can stand in shapes, in the bounds of loops, and beside tensors as a number does.
class JITKEEP_API Length {
 public:
  Length(detail::Integer auto value) : value_(static_cast<std::int64_t>(value)) {}

  bool is_dynamic() const { return dynamic_; }

  /// An Error if it is dynamic.
  std::int64_t value() const;

 private:
  friend class Dims;
  friend class Trace;

  std::int64_t value_;  ///< If it is dynamic, what its trace knows it by.
  bool dynamic_ = false;
};

JITKEEP_API Length operator+(const Length& a, const Length& b);
JITKEEP_API Length operator-(const Length& a, const Length& b);
JITKEEP_API Length operator*(const Length& a, const Length& b);

/// Up to kMaxRank integers, held inline. Write `{n, 16}` with integers of any type, or pass a
/// container of them. More than kMaxRank is an Error.
///
/// The shape of a tensor may hold dynamic Lengths. Reading one as an integer is an Error.
class JITKEEP_API Dims {
 public:
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;

  Dims() = default;

  template <std::convertible_to<Length>... Ints>
    requires(sizeof...(Ints) > 0)
  Dims(Ints... values) {
    (push_back(Length(values)), ...);
  }

  template <std::ranges::input_range Range>
    requires std::integral<std::ranges::range_value_t<Range>>
  Dims(const Range& values) {
    for (const auto value : values) push_back(static_cast<std::int64_t>(value));
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  /// A negative index counts from the end. One that is out of range is an Error.
  std::int64_t operator[](detail::Integer auto index) const {
    return values_[static_position(static_cast<std::int64_t>(index))];
  }
  std::int64_t& operator[](detail::Integer auto index) {
    return values_[static_position(static_cast<std::int64_t>(index))];
  }

  /// As `[]`, but it may be dynamic.
  Length length(std::int64_t index) const {
    Length found = values_[position(index)];
    found.dynamic_ = is_dynamic_at(position(index));
    return found;
  }
  bool is_dynamic() const { return dynamic_ != 0; }

  std::int64_t front() const { return (*this)[0]; }
  std::int64_t back() const { return (*this)[-1]; }
  const_iterator begin() const {
    if (is_dynamic()) throw_dynamic();
    return values_.data();
  }
  const_iterator end() const { return values_.data() + size_; }

  void push_back(std::int64_t value) {
    if (size_ == kMaxRank) throw_too_long();
    values_[size_++] = value;
  }
  void push_back(const Length& length) {
    push_back(length.value_);
    if (length.dynamic_) dynamic_ |= 1U << (size_ - 1);
  }

  friend bool operator==(const Dims&, const Dims&) = default;

 private:
  [[noreturn]] static void throw_too_long();
  [[noreturn]] void throw_no_such(std::int64_t index) const;
  [[noreturn]] void throw_dynamic() const;

  bool is_dynamic_at(std::size_t axis) const { return (dynamic_ >> axis & 1U) != 0; }

  std::size_t static_position(std::int64_t index) const {
    if (is_dynamic_at(position(index))) throw_dynamic();
    return position(index);
  }

  std::size_t position(std::int64_t index) const {
    const std::size_t from_start = static_cast<std::size_t>(index) + (index < 0 ? size_ : 0);
    if (from_start >= size_) throw_no_such(index);
    return from_start;
  }

  std::uint32_t size_ = 0;
  std::uint32_t dynamic_ = 0;  ///< A bit for each axis.
  std::array<std::int64_t, kMaxRank> values_{};
};

using Shape = Dims;
using Strides = Dims;  ///< In elements; zero and negative strides are allowed.
using Axes = Dims;     ///< A negative axis counts from the end.

/// "[32, 16]", or "[?, 16]" with a dynamic length.
JITKEEP_API std::string to_string(const Dims& dims);

}  // namespace jitkeep
