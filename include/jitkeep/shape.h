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

/// Up to kMaxRank integers, held inline. Write `{n, 16}` with integers of any type, or pass a
/// container of them. More than kMaxRank is an Error.
class JITKEEP_API Dims {
 public:
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;

  Dims() = default;

  template <detail::Integer... Ints>
    requires(sizeof...(Ints) > 0)
  Dims(Ints... values) {
    (push_back(static_cast<std::int64_t>(values)), ...);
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
    return values_[position(static_cast<std::int64_t>(index))];
  }
  std::int64_t& operator[](detail::Integer auto index) {
    return values_[position(static_cast<std::int64_t>(index))];
  }

  std::int64_t front() const { return (*this)[0]; }
  std::int64_t back() const { return (*this)[-1]; }
  const_iterator begin() const { return values_.data(); }
  const_iterator end() const { return values_.data() + size_; }

  void push_back(std::int64_t value) {
    if (size_ == kMaxRank) throw_too_long();
    values_[size_++] = value;
  }

  friend bool operator==(const Dims&, const Dims&) = default;

 private:
  [[noreturn]] static void throw_too_long();
  [[noreturn]] void throw_no_such(std::int64_t index) const;

  std::size_t position(std::int64_t index) const {
    const std::size_t from_start = static_cast<std::size_t>(index) + (index < 0 ? size_ : 0);
    if (from_start >= size_) throw_no_such(index);
    return from_start;
  }

  std::size_t size_ = 0;
  std::array<std::int64_t, kMaxRank> values_{};
};

using Shape = Dims;
using Strides = Dims;  ///< In elements; zero and negative strides are allowed.
using Axes = Dims;     ///< A negative axis counts from the end.

/// "[32, 16]"
JITKEEP_API std::string to_string(const Dims& dims);

}  // namespace jitkeep
