#pragma once

#include <fmt/ranges.h>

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

template <class T>
  requires std::same_as<T, jitkeep::Extent> || std::same_as<T, jitkeep::Extents> ||
           std::same_as<T, jitkeep::NodeType>
struct fmt::formatter<T, char> : fmt::formatter<std::string_view> {
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::formatter<std::string_view>::format(jitkeep::to_string(value), context);
  }
};

template <>
struct fmt::is_range<jitkeep::Extents, char> : std::false_type {};

namespace jitkeep {

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The tensor must have passed an Operation's checks.
inline const NodeType& type_of(const Tensor& x) { return Trace::current()->node_of(x).type; }
inline const Extents& extents_of(const Tensor& x) { return type_of(x).shape; }

/// A number has no axes.
Extents extents_of(const Operand& operand);

Axes all_axes(const Tensor& x);

/// One operation as the user wrote it. It checks that its operands belong to the running trace,
/// adds the nodes that it takes, and words its errors:
///
///   layer: matmul(f32[3, 4], f32[5, 6]): the inner lengths 4 and 5 differ
class Operation {
 public:
  /// The operands' tensors must outlive it.
  Operation(std::string_view name, std::vector<Operand> operands);

  Trace& trace() const { return *trace_; }

  template <class... Args>
  [[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) const {
    throw Error(code, message(fmt::format(format, std::forward<Args>(args)...)));
  }

  // Each fails with ErrorCode::shape_mismatch: now, or if that depends on dynamic lengths, in each
  // call where it does not hold.
  template <class... Args>
  void require_equal(const Extent& a, const Extent& b, fmt::format_string<Args...> format,
                     Args&&... args) const {
    if (a == b) return;
    require({Condition::Kind::zero, a - b}, fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void require_at_least(const Extent& a, const Extent& b, fmt::format_string<Args...> format,
                        Args&&... args) const {
    if ((a - b).is_never_negative()) return;
    require({Condition::Kind::not_negative, a - b},
            fmt::format(format, std::forward<Args>(args)...));
  }
  /// As that, for each of `count` accesses. None is reached in a loop with no rounds.
  template <class... Args>
  void require_if_reached(const Extent& count, const Extent& a, const Extent& b,
                          fmt::format_string<Args...> format, Args&&... args) const {
    if (count == 0 || (a - b).is_never_negative()) return;
    Extents unless_zero = trace_->dynamic_trip_counts();
    if (!count.fixed()) unless_zero.push_back(count);
    require({Condition::Kind::not_negative, a - b, std::move(unless_zero)},
            fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void require_same(const Extents& a, const Extents& b, fmt::format_string<const Args&...> format,
                    const Args&... args) const {
    if (a.size() != b.size()) fail(ErrorCode::shape_mismatch, format, args...);
    for (std::size_t axis = 0; axis < a.size(); ++axis)
      require_equal(a[axis], b[axis], format, args...);
  }

  /// Checks the shape too, which may have grown beyond what an array can have. Arithmetic on halves
  /// is done in f32.
  Tensor add(Node node, std::span<const Tensor> operands = {}) const;
  Tensor add(Op op, NodeType type, std::initializer_list<Tensor> operands,
             std::vector<std::int64_t> attributes = {}) const;

  /// The operand broadcast to the type's shape, which it must allow, and in its dtype.
  Tensor coerce(const Operand& operand, const NodeType& type) const;
  Tensor converted(const Tensor& x, DType dtype) const;

  /// A view, or simpler if the operand is a splat.
  Tensor view(Op op, const Tensor& x, const Extents& shape,
              std::vector<std::int64_t> attributes = {}, Extents starts = {}) const;

  /// The shape must have as many elements as the tensor.
  Tensor reshaped(const Tensor& x, const Extents& shape) const;

  /// i64s that count up from `first` in row-major order.
  Tensor counting(const Extents& shape, const Extent& first = 0) const;

  /// A shape that the user gave, checked.
  Extents shape(const Shape& given) const;

  /// The shape that both broadcast to.
  Extents broadcast(const Extents& a, const Extents& b) const;

  /// Counts a negative axis from the end.
  std::size_t axis(std::int64_t given, std::size_t rank) const;

  /// Which axes are named. None may be named twice.
  std::array<bool, kMaxRank> axis_set(const Axes& axes, std::size_t rank) const;

  void check_dtype(DType dtype) const;

 private:
  std::string message(std::string_view problem) const;
  std::string describe(const Operand& operand) const;
  void require(Condition condition, std::string_view problem) const;
  void check_shape(const Extents& shape) const;
  Tensor splat(const Operand& number, const NodeType& type) const;

  std::string_view name_;
  std::vector<Operand> operands_;
  Trace* trace_;
};

}  // namespace jitkeep
