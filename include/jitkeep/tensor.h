#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>

#include <jitkeep/dtype.h>
#include <jitkeep/export.h>
#include <jitkeep/shape.h>

namespace jitkeep {

class Trace;

/// Stands for an array while a function is traced. It has a dtype and a shape, but no values.
///
/// It belongs to the thread and the call that made it. Using it anywhere else is an Error.
class JITKEEP_API Tensor {
 public:
  /// A placeholder to assign to.
  Tensor() = default;

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  std::size_t rank() const { return shape_.size(); }

  /// As `shape()[axis]`, but the axis may be dynamic.
  Length length(std::int64_t axis) const { return shape_.length(axis); }

  Tensor astype(DType dtype) const;
  Tensor reshape(const Shape& shape) const;

 private:
  friend class Trace;

  std::shared_ptr<const std::string> trace_;  ///< The function's name, at an address of its own.
  std::uint32_t node_ = 0;
  std::uint32_t scope_ = 0;  ///< The function, loop body or branch that it was made in.
  DType dtype_ = DType::f32;
  bool is_weak_ = false;  ///< It mixes with other dtypes as a number does.
  Shape shape_;
};

/// A parameter that takes a tensor, a plain number or a Length. It borrows the tensor.
///
/// As in NumPy 2, a number takes the dtype of the tensor beside it when it is of that kind or a
/// lower one (bool < integer < floating point): an f32 tensor times `0.5` is f32.
class JITKEEP_API Operand {
 public:
  using Value = std::variant<const Tensor*, std::int64_t, double, Length>;

  Operand(const Tensor& tensor) : value_(&tensor), dtype_(tensor.dtype()) {}

  template <std::integral T>
  Operand(T number) : value_(static_cast<std::int64_t>(number)), dtype_(integer_dtype<T>()) {
    if constexpr (std::unsigned_integral<T> && sizeof(T) == sizeof(std::int64_t)) {
      if (number > INT64_MAX) *this = Operand(static_cast<double>(number));
    }
  }

  template <std::floating_point T>
  Operand(T number)
      : value_(static_cast<double>(number)),
        dtype_(std::same_as<T, float> ? DType::f32 : DType::f64) {}

  Operand(const Length& length)
      : value_(length.is_dynamic() ? Value(length) : Value(length.value())), dtype_(DType::i64) {}

  const Value& value() const { return value_; }

  /// For a number, the dtype that holds its C++ type.
  DType dtype() const { return dtype_; }

  /// Null for a number or a Length.
  const Tensor* tensor() const {
    const auto* const held = std::get_if<const Tensor*>(&value_);
    return held != nullptr ? *held : nullptr;
  }

 private:
  template <class T>
  static constexpr DType integer_dtype() {
    if (std::same_as<T, bool>) return DType::boolean;
    return sizeof(T) < 4 || (sizeof(T) == 4 && std::signed_integral<T>) ? DType::i32 : DType::i64;
  }

  Value value_;
  DType dtype_;
};

}  // namespace jitkeep
