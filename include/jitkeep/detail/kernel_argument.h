// What a launch knows of its arguments. Not for direct use.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include <jitkeep/array.h>
#include <jitkeep/half.h>

namespace jitkeep::detail {

/// Of an argument or a parameter, as far as a launch tells types apart. Signs do not count: C++
/// would convert between them to the same bits.
struct KernelType {
  enum class Scalar : std::uint8_t { unknown, boolean, i8, i16, i32, i64, f16, bf16, f32, f64 };
  enum class Form : std::uint8_t { value, vector, pointer };

  Scalar scalar = Scalar::unknown;  ///< Of the value, its lanes, or what it points to.
  Form form = Form::value;

  friend bool operator==(const KernelType&, const KernelType&) = default;
};

constexpr KernelType::Scalar integer_of_size(std::size_t bytes) {
  using enum KernelType::Scalar;
  return bytes == 1 ? i8 : bytes == 2 ? i16 : bytes == 4 ? i32 : bytes == 8 ? i64 : unknown;
}

template <class T>
constexpr KernelType::Scalar scalar_of() {
  using enum KernelType::Scalar;
  if constexpr (std::same_as<T, bool>) {
    return boolean;
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return integer_of_size(sizeof(T));
  } else if constexpr (std::is_pointer_v<T>) {
    return i64;
  } else {
    return std::same_as<T, float>      ? f32
           : std::same_as<T, double>   ? f64
           : std::same_as<T, Float16>  ? f16
           : std::same_as<T, BFloat16> ? bf16
                                       : unknown;
  }
}

struct KernelArgument {
  template <class T>
  static KernelArgument of(const T& argument) {
    static_assert(std::same_as<T, Array> || std::is_trivially_copyable_v<T>,
                  "a kernel's argument must be a jitkeep::Array or trivially copyable");
    constexpr bool kIsPointer = std::is_pointer_v<T> || std::is_null_pointer_v<T>;
    // NOLINTNEXTLINE(bugprone-sizeof-expression,bugprone-multi-level-implicit-pointer-conversion)
    KernelArgument described{std::addressof(argument), sizeof(T), std::same_as<T, Array>};
    described.type = {scalar_of<std::remove_cv_t<std::remove_pointer_t<T>>>(),
                      kIsPointer ? KernelType::Form::pointer : KernelType::Form::value};
    return described;
  }

  const void* value;
  std::size_t size;
  bool is_array;
  KernelType type = {};  ///< Unless it is an Array. By default it is just bytes.
};

}  // namespace jitkeep::detail
