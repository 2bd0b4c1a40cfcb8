#pragma once

#include <fmt/core.h>

#include <array>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <jitkeep/error.h>
#include <jitkeep/tensor.h>

#include "jit/trace/trace.h"

namespace jitkeep {

/// One operation as the user wrote it. It checks that its operands belong to the running trace,
/// adds the nodes that it takes, and words its errors:
///
///   layer: matmul(f32[3, 4], f32[5, 6]): the inner lengths 4 and 5 differ
class Operation {
 public:
  /// The operands' tensors must outlive it.
  Operation(std::string_view name, std::vector<Operand> operands);

  template <class... Args>
  [[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) const {
    throw Error(code, message(fmt::format(format, std::forward<Args>(args)...)));
  }

  /// Checks the shape too, which may have grown beyond what an array can have.
  Tensor add(Op op, const TensorType& type, std::initializer_list<Tensor> operands,
             std::vector<std::int64_t> attributes = {}) const;
  Tensor add(Node node) const;

  /// The operand broadcast to the type's shape, which it must allow, and in its dtype.
  Tensor coerce(const Operand& operand, const TensorType& type) const;

  /// A view, or simpler if the operand is a splat.
  Tensor view(Op op, const Tensor& x, const Shape& shape,
              std::vector<std::int64_t> attributes = {}) const;

  /// The shape must have as many elements as the tensor.
  Tensor reshaped(const Tensor& x, const Shape& shape) const;

  /// The shape that both broadcast to.
  Shape broadcast(const Shape& a, const Shape& b) const;

  /// Counts a negative axis from the end.
  std::size_t axis(std::int64_t given, std::size_t rank) const;

  /// Which axes are named. None may be named twice.
  std::array<bool, kMaxRank> axis_set(const Axes& axes, std::size_t rank) const;

 private:
  std::string message(std::string_view problem) const;
  Tensor splat(const Operand& number, const TensorType& type) const;

  std::string_view name_;
  std::vector<Operand> operands_;
  Trace* trace_;
};

}  // namespace jitkeep
